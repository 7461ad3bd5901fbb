// The steering histogram and the line chart.

import { $, setText } from "./page.js";

const TONES = ["model", "person", "good", "left"];
const ENOUGH_TO_JUDGE = 150; // frames
const THIN_SHARE = 0.02;

export function drawHistogram(counts) {
  const bars = $("histogram");
  while (bars.children.length < counts.length) bars.append(document.createElement("i"));
  const sum = (part) => part.reduce((a, b) => a + b, 0);
  const total = sum(counts), middle = (counts.length - 1) / 2, hard = Math.round(middle * 0.3);
  const left = sum(counts.slice(0, middle)), right = sum(counts.slice(middle + 1));
  const judged = total >= ENOUGH_TO_JUDGE;
  const thinLeft = judged && sum(counts.slice(0, middle - hard + 1)) < THIN_SHARE * total;
  const thinRight = judged && sum(counts.slice(middle + hard)) < THIN_SHARE * total;
  counts.forEach((frames, bin) => {
    const thin = (thinLeft && bin <= middle - hard) || (thinRight && bin >= middle + hard);
    // A square root, or the straights would flatten everything else.
    bars.children[bin].style.setProperty("--share", Math.sqrt(frames / Math.max(1, ...counts)));
    bars.children[bin].className = thin ? "thin" : frames ? "" : "none";
  });

  let advice = "A good spread of steering.";
  if (!judged) advice = "Your steering gathers here as you drive.";
  else if (thinLeft || thinRight) {
    const side = thinLeft && thinRight ? "" : thinLeft ? "left " : "right ";
    advice = `Few hard ${side}turns. Drive tight bends, or record a recovery.`;
  } else if (Math.max(left, right) > 3 * Math.min(left, right)) {
    advice = `Mostly ${left > right ? "left" : "right"} turns. Drive the other way round too.`;
  }
  setText("lacking", advice);
}

function shape(parent, name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

export function drawChart(chart) {
  setText("chart-title", chart.title);
  setText("chart-note", chart.note);
  const plot = $("plot");
  plot.replaceChildren();
  const [left, right, top, bottom] = [30, 310, 22, 90];
  const points = chart.series.flatMap((series) => series.points);
  const xs = points.map(([x]) => x), ys = points.map(([, y]) => y);
  const first = Math.min(1, ...xs), last = Math.max(first + 3, ...xs);
  const yStep = roundStep((Math.max(0, ...ys) - Math.min(0, ...ys) || 1) / 3);
  const low = Math.floor(Math.min(0, ...ys) / yStep), high = Math.max(low + 1, Math.ceil(Math.max(0, ...ys) / yStep));
  const across = (x) => left + ((x - first) / (last - first)) * (right - left);
  const up = (y) => bottom - ((y / yStep - low) / (high - low)) * (bottom - top);

  for (let tick = low; tick <= high; tick++) {
    const y = up(tick * yStep);
    shape(plot, "line", { x1: left, x2: right, y1: y, y2: y });
    shape(plot, "text", { x: left - 7, y: y + 3.5, "text-anchor": "end" }, +(tick * yStep).toPrecision(3));
  }
  const xStep = Math.max(1, roundStep((last - first) / 6));
  for (let x = Math.ceil(first / xStep) * xStep; x <= last; x += xStep) {
    shape(plot, "text", { x: across(x), y: bottom + 14, "text-anchor": "middle" }, x);
  }
  shape(plot, "text", { x: (left + right) / 2, y: bottom + 26, "text-anchor": "middle" }, chart.x);
  shape(plot, "text", { x: 0, y: 10 }, chart.y);
  const names = shape(plot, "text", { x: right, y: 10, "text-anchor": "end" });
  chart.series.forEach((series, index) => {
    const tone = TONES[index % TONES.length];
    const group = shape(plot, "g", { class: tone });
    const placed = series.points.map(([x, y]) => [across(x), up(y)]);
    shape(group, "polyline", { points: placed.join(" ") });
    for (const [cx, cy] of placed.slice(placed.length > 30 ? -1 : 0)) shape(group, "circle", { cx, cy, r: 3 });
    shape(names, "tspan", { class: `name ${tone}`, dx: 10 }, series.name);
  });
}
