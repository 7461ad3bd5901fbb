// The timeline: thumbnails, the steering trace and the whole recording, in frames.

import { $, COMMANDS, clamp, clock } from "./page.js";

const FIRST_SPAN = 2400;
const LEAST_SPAN = 40;
const MOST_THUMBNAILS = 400;
const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);

/** Calls `use(first, end, value)` for each stretch of one value other than zero. */
function eachRun(values, from, to, use) {
  for (let first = from, end = from; first < to; first = end) {
    while (end < to && values[end] === values[first]) end++;
    if (values[first]) use(first, end, values[first]);
  }
}

/** A canvas, cleared and sized to its box, that shows `span` frames from `start`. */
function prepare(id, start, span) {
  const canvas = $(id), width = canvas.clientWidth, height = canvas.clientHeight;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const x = (index) => ((index - start) / span) * width;
  const band = (first, end, top, tall, fill, alpha = 1) => {
    Object.assign(pen, { fillStyle: fill, globalAlpha: alpha });
    pen.fillRect(x(first), top, Math.max(1, x(end) - x(first)), tall);
    pen.globalAlpha = 1;
  };
  return { pen, width, height, x, band, from: Math.floor(start), to: Math.ceil(start + span), span };
}

/** However many frames share a column of pixels, their extremes show. Left is up. */
function drawSteering({ pen, width, x, from, to, span }, values, y, stroke) {
  const group = Math.ceil(span / width);
  pen.beginPath();
  let joined = false;
  for (let first = from - (from % group); first < to; first += group) {
    let low = Infinity, high = -Infinity;
    for (let index = first; index < first + group; index++) {
      if (values[index] < low) low = values[index];
      if (values[index] > high) high = values[index];
    }
    if (low <= high) {
      pen[joined ? "lineTo" : "moveTo"](x(first + 0.5), y(low));
      pen.lineTo(x(first + 0.5), y(high) + 0.01);
    }
    joined = low <= high;
  }
  Object.assign(pen, { strokeStyle: stroke, lineWidth: group > 4 ? 1 : 1.4, lineJoin: "bevel", lineCap: "square" });
  pen.stroke();
}

export class Timeline {
  start = 0;
  index = 0;
  selection = null; // first and last, inclusive
  #thumbnails = new Map();
  #pending = new Set();

  /** `data` has the recording's columns and findings; `on` has seek(index) and select(). */
  constructor(data, on) {
    Object.assign(this, { data, on, span: Math.min(data.frames, FIRST_SPAN) });
    const inView = (share) => clamp(Math.floor(this.start + share * this.span), 0, data.frames - 1);
    this.#drag("strip", (share) => on.seek(inView(share)));
    this.#drag("trace", (share, began, moved) => {
      this.select(moved ? [inView(began), inView(share)] : null);
      on.seek(inView(share));
    });
    this.#drag("overview", (share) => {
      this.#show(share * data.frames - this.span / 2, this.span);
      on.seek(Math.floor(share * data.frames));
    });
    const wheel = (event) => {
      event.preventDefault();
      const box = $("lanes").getBoundingClientRect();
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#show(this.start + (event.deltaX / box.width) * this.span, this.span);
      else this.zoom(Math.exp(event.deltaY / 400), (event.clientX - box.x) / box.width);
    };
    $("lanes").addEventListener("wheel", wheel, { passive: false });
    new ResizeObserver(() => this.redraw()).observe($("lanes"));
  }

  moveTo(index) {
    this.index = index;
    if (index < Math.floor(this.start) || index >= this.start + this.span) this.#show(index - this.span / 5, this.span);
    this.#place();
  }

  select(ends) {
    this.selection = ends && [Math.min(...ends), Math.max(...ends)];
    this.#place();
    this.on.select();
  }

  zoom(factor, about = clamp((this.index - this.start) / this.span, 0, 1)) {
    const span = Math.min(this.data.frames, Math.max(LEAST_SPAN, this.span * factor));
    this.#show(this.start + about * (this.span - span), span);
  }

  redraw(parts = ["strip", "trace", "overview"]) {
    if (!this.#pending.size) {
      requestAnimationFrame(() => {
        if (this.#pending.has("strip")) this.#drawStrip();
        if (this.#pending.has("trace")) this.#drawTrace();
        if (this.#pending.has("overview")) this.#drawOverview();
        this.#pending.clear();
      });
    }
    parts.forEach((part) => this.#pending.add(part));
  }

  #show(start, span) {
    Object.assign(this, { span, start: clamp(start, 0, this.data.frames - span) });
    this.#place();
    this.redraw(["strip", "trace"]);
  }

  #place() {
    const put = (id, first, frames, start, span) => {
      $(id).style.left = `${(100 * (first - start)) / span}%`;
      if (frames) $(id).style.width = `${(100 * frames) / span}%`;
    };
    put("playhead", this.index + 0.5, 0, this.start, this.span);
    put("window", this.start, this.span, 0, this.data.frames);
    $("selection").hidden = !this.selection;
    if (this.selection) put("selection", this.selection[0], this.selection[1] - this.selection[0] + 1, this.start, this.span);
  }

  #drag(id, use) {
    const canvas = $(id);
    const shareAt = (event) => clamp((event.clientX - canvas.getBoundingClientRect().x) / canvas.clientWidth, 0, 0.99999);
    canvas.onpointerdown = (down) => {
      canvas.setPointerCapture(down.pointerId);
      const began = shareAt(down);
      use(began, began, false);
      canvas.onpointermove = (event) => use(shareAt(event), began, Math.abs(event.clientX - down.clientX) > 3);
    };
    canvas.onpointerup = canvas.onpointercancel = () => (canvas.onpointermove = null);
  }

  #thumbnail(index) {
    if (!this.#thumbnails.has(index)) {
      const image = Object.assign(new Image(), { fetchPriority: "low", onload: () => this.redraw(["strip"]) });
      image.src = `frame/${index}`;
      this.#thumbnails.set(index, image);
      if (this.#thumbnails.size > MOST_THUMBNAILS) this.#thumbnails.delete(this.#thumbnails.keys().next().value);
    }
    return this.#thumbnails.get(index);
  }

  #drawStrip() {
    const { pen, width, height, x, band, from, to } = prepare("strip", this.start, this.span);
    // Tiles keep to a grid of frames, so that panning and zooming reuse the pictures already fetched.
    const each = 2 ** Math.max(0, Math.round(Math.log2((this.span * height * 1.5) / width)));
    for (let first = from - (from % each); first < to; first += each) {
      const image = this.#thumbnail(Math.min(this.data.frames - 1, first + (each >> 1)));
      if (!image.naturalWidth) continue;
      const wide = x(first + each) - x(first) - 1;
      const scale = Math.min(image.naturalWidth / wide, image.naturalHeight / height);
      const [left, top] = [(image.naturalWidth - wide * scale) / 2, (image.naturalHeight - height * scale) / 2];
      pen.drawImage(image, left, top, wide * scale, height * scale, x(first), 0, wide, height);
    }
    eachRun(this.data.excluded, from, to, (first, end) => band(first, end, 0, height, colour("page"), 0.75));
  }

  #drawTrace() {
    const view = prepare("trace", this.start, this.span), { data } = this;
    const { pen, width, height, x, band, from, to } = view;
    const [top, bottom] = [10, height - 18];
    const y = (steer) => (top + bottom) / 2 + ((steer / data.reach) * (bottom - top)) / 2;
    pen.font = `10px ${getComputedStyle(document.body).fontFamily}`;
    band(from, to, y(0), 1, colour("rule"));
    eachRun(data.episode, from, to, (first) => first > from && band(first, first, 0, height, colour("rule")));
    eachRun(data.command, from, to, (first, end, command) => {
      band(first, end, 0, bottom, colour(COMMANDS[command]), 0.2);
      band(first, end, bottom, 4, colour(COMMANDS[command]));
      if (x(end) - x(first) > 46) pen.fillText(COMMANDS[command], x(first) + 4, bottom - 4);
    });
    drawSteering(view, data.steer, y, colour("person"));
    if (data.predicted) drawSteering(view, data.predicted, y, colour("model"));
    eachRun(data.excluded, from, to, (first, end) => {
      band(first, end, 0, height, colour("page"), 0.7);
      band(first, end, 0, height, colour("faint"), 0.22);
      pen.fillStyle = colour("ink");
      if (x(end) - x(first) > 52) pen.fillText("excluded", x(first) + 4, top + 8);
    });
    this.#drawFindings(view);
    pen.fillStyle = colour("faint");
    pen.fillText("left", 5, top + 8);
    pen.fillText("right", 5, bottom - 4);
    const seconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600].find((step) => (step * data.rate * width) / this.span > 70) ?? 7200;
    for (let time = Math.ceil(from / data.rate / seconds) * seconds; time * data.rate < to; time += seconds) {
      pen.fillRect(x(time * data.rate), height - 11, 1, 11);
      pen.fillText(clock(time), x(time * data.rate) + 4, height - 3);
    }
  }

  #drawOverview() {
    const view = prepare("overview", 0, this.data.frames), { data } = this;
    const { height, band, to } = view;
    drawSteering(view, data.steer, (steer) => height / 2 + (steer / data.reach) * (height / 2 - 5), colour("faint"));
    eachRun(data.command, 0, to, (first, end, command) => band(first, end, height - 4, 4, colour(COMMANDS[command])));
    eachRun(data.excluded, 0, to, (first, end) => band(first, end, 0, height, colour("raised"), 0.9));
    this.#drawFindings(view);
    this.#place();
  }

  #drawFindings({ band, from, to }) {
    for (const finding of this.data.findings ?? []) {
      const fill = colour(finding.mended ? "faint" : "bad");
      for (const [first, last] of finding.ranges) if (last >= from && first < to) band(first, last + 1, 0, 4, fill);
    }
  }
}
