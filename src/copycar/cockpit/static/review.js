// The review page: scrub, play, edit, and compare with a model.

import { $, all, bindButtons, clamp, clock, count, isShortcut, paint, setChip, setGauge, setSpeed, setText, setTurn, toast } from "./page.js";
import { Timeline } from "./timeline.js";

const COLUMNS = { steer: Float32Array, speed: Float32Array, episode: Int32Array, command: Int8Array, excluded: Uint8Array };
const RATES = [1, 2, 4, 8];
const POLL_MS = 500;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function ask(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, post).catch(() => {
    throw new Error("copycar review is no longer running. Start it again, and reload.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}
addEventListener("unhandledrejection", ({ reason }) => toast(reason.message, 8));

const data = {};
const load = (name, type = COLUMNS[name]) =>
  ask(`column/${name}`).then(async (response) => (data[name] = new type(await response.arrayBuffer())));
const [summary] = await Promise.all([
  ask("recording").then((response) => response.json()),
  ...Object.keys(COLUMNS).map((name) => load(name)),
]);
Object.assign(data, summary);
data.reach = Math.min(1, data.steer.reduce((most, steer) => Math.max(most, Math.abs(steer) || 0), 0.25));

const timeline = new Timeline(data, { seek, select: showSelection });
let shown = null;
let missing = false;
let fetching = false;
let playing = null; // the frame and the moment that play started from
let rate = 1;
let worstRank = -1;

function seek(index) {
  if (playing) playing = { index, at: performance.now() };
  go(index);
}

function go(index) {
  timeline.moveTo(clamp(index, 0, data.frames - 1));
  fetchPicture();
}

/** One request at a time, always for the latest place, so that scrubbing never queues up. */
async function fetchPicture() {
  if (fetching) return;
  fetching = true;
  try {
    while (shown !== timeline.index) {
      const index = timeline.index;
      const bitmap = await createImageBitmap(await (await ask(`frame/${index}`)).blob()).catch(() => null);
      if (bitmap) paint($("video"), bitmap);
      else $("video").getContext("2d").clearRect(0, 0, $("video").width, $("video").height);
      [shown, missing] = [index, !bitmap];
      showFrame();
    }
  } finally {
    fetching = false;
  }
}

function showFrame() {
  if (shown === null) return;
  const unlabelled = Number.isNaN(data.steer[shown]) && "No label: a model drove";
  const status = data.excluded[shown] ? "Excluded" : missing ? "The image is missing or damaged" : unlabelled;
  setChip("status", status, status === unlabelled ? "model" : "bad");
  $("video").parentElement.classList.toggle("excluded", Boolean(data.excluded[shown]));
  setTurn(data.command[shown]);
  setGauge(data.steer[shown], data.predicted?.[shown]);
  setSpeed(data.speed[shown], data.unit);
  setText("frame", shown.toLocaleString("en"));
  setText("clock", clock(shown / data.rate));
}

function showSelection() {
  const [first, last] = timeline.selection ?? [];
  const text = timeline.selection && `${count(last - first + 1, "frame")}, ${clock(first / data.rate)} to ${clock(last / data.rate)}`;
  setText("selected", text ?? "Select a stretch of the trace");
  for (const button of all("[data-edit]")) button.disabled = !timeline.selection;
}

function showEdits() {
  const excluded = data.excluded.reduce((sum, flag) => sum + flag, 0);
  setText("totals", count(data.frames, "frame") + (excluded ? `, ${excluded.toLocaleString("en")} excluded` : ""));
  $("undo").disabled = !data.canUndo;
  timeline.redraw();
  showFrame();
}

let saving = Promise.resolve();
function edit(path, body) {
  const save = async () => {
    Object.assign(data, await (await ask(path, body)).json());
    await Promise.all([load("excluded"), load("command")]);
    showEdits();
  };
  saving = saving.then(save).catch((error) => toast(`Not saved. ${error.message}`, 8));
}

function play(on) {
  if (on && timeline.index === data.frames - 1) go(0);
  const wasPlaying = playing;
  playing = on ? { index: timeline.index, at: performance.now() } : null;
  setText("play-word", on ? "Pause" : "Play");
  if (on && !wasPlaying) advance();
}

function advance() {
  if (!playing) return;
  go(playing.index + Math.floor(((performance.now() - playing.at) / 1000) * data.rate * rate));
  if (timeline.index === data.frames - 1) play(false);
  requestAnimationFrame(advance);
}

async function goToWorst(step) {
  const worst = await (await ask("disagreements")).json();
  if (!worst.length) return toast("There are no labelled frames to compare.");
  worstRank = clamp(worstRank + step, 0, worst.length - 1);
  const index = worst[worstRank];
  play(false);
  go(index);
  setText("model-note", `${worstRank + 1} of ${worst.length}: off by ${Math.abs(data.steer[index] - data.predicted[index]).toFixed(2)}`);
}

function listFindings() {
  $("findings").hidden = !data.findings.length;
  for (const finding of data.findings) {
    const button = $("findings").appendChild(document.createElement("button"));
    button.classList.toggle("mended", finding.mended);
    const place = finding.ranges.length ? ` Press to go through ${count(finding.ranges.length, "place")}.` : "";
    button.append(finding.title, Object.assign(document.createElement("span"), { className: "note", textContent: finding.remedy + place }));
    let next = 0;
    button.onclick = () => {
      if (!finding.ranges.length) return;
      const range = finding.ranges[next++ % finding.ranges.length];
      timeline.select(range);
      seek(range[0]);
    };
  }
}

async function followFindings() {
  let answer;
  while (!(answer = await (await ask("findings")).json())) await sleep(POLL_MS);
  data.findings = answer.findings;
  setText("findings-note", answer.trouble ?? (data.findings.length ? "Marked along the timeline" : "Nothing wrong was found"));
  listFindings();
  timeline.redraw();
}

async function followPredictions() {
  $("model").hidden = $("model-key").hidden = false;
  for (let share = 0; share < 1; await sleep(POLL_MS)) {
    ({ predictedShare: share } = await (await ask("recording")).json());
    await load("predicted", Float32Array);
    setText("model-note", share < 1 ? `Predicting, ${Math.floor(100 * share)}%` : data.model);
    timeline.redraw(["trace"]);
    showFrame();
  }
}

for (const button of all("[data-edit]")) {
  const { edit: kind, command = 0 } = button.dataset;
  button.onclick = () => edit("edits", { kind, first: timeline.selection[0], last: timeline.selection[1], command: +command });
}
$("undo").onclick = () => edit("undo", {});
$("play").onclick = () => play(!playing);
$("rate").onclick = () => {
  rate = RATES[(RATES.indexOf(rate) + 1) % RATES.length];
  setText("rate", `${rate}×`);
  seek(timeline.index);
};
$("mark-in").onclick = () => {
  const last = timeline.selection?.[1] ?? -1;
  timeline.select([timeline.index, Math.max(last, timeline.index)]);
};
$("mark-out").onclick = () => timeline.select([timeline.selection?.[0] ?? 0, timeline.index]);
$("zoom-in").onclick = () => timeline.zoom(0.5);
$("zoom-out").onclick = () => timeline.zoom(2);
$("next-worst").onclick = () => goToWorst(1);
$("previous-worst").onclick = () => goToWorst(-1);
addEventListener("keydown", (event) => {
  const stride = event.shiftKey ? Math.round(data.rate) : 1;
  const step = { ArrowLeft: -stride, ArrowRight: stride, Home: -data.frames, End: data.frames }[event.key];
  if (event.key === "Escape") timeline.select(null);
  if (!step || isShortcut(event)) return;
  event.preventDefault();
  seek(clamp(timeline.index + step, 0, data.frames - 1));
});

bindButtons();
setText("title", data.name);
showSelection();
showEdits();
await fetchPicture();
followFindings();
if (data.model) followPredictions();
