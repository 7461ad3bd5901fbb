// The driving page: sends what the person does, and shows what copycar says.

import { drawChart, drawHistogram } from "./charts.js";
import { Hands } from "./hands.js";
import { Link } from "./link.js";
import { $, COMMANDS, all, bindButtons, clock, count, paint, setChip, setGauge, setSpeed, setText, setTurn, toast } from "./page.js";

const POLL_MS = 16;
const HEARTBEAT_MS = 40; // the car stops after 200 ms without one
const PUT_BACK = "Put the car back on its line, then let it go.";
const HALTS = {
  disarmed: ["Disarmed", "Check that the way is clear. The car may move as soon as you say so."],
  stopped: ["Stopped", "The car stays still until you say so."],
  lost: ["Stopped for safety", "This page was hidden or went quiet while the car was driving."],
  unattended: ["Waiting for the driver", "The car moves only while the page that controls it is in view."],
  pause: ["Paused", "Nothing is learnt until you let it go."],
  failed: ["Failed", PUT_BACK],
  finished: ["Finished", PUT_BACK],
};
const DRIVERS = {
  model: ["The model drives", "model"],
  shared: ["The model steers", "model"],
  person: ["You drive", "person"],
  takeover: ["You have taken over", "person"],
  teacher: ["The teacher has taken over", "person"],
};

const state = {};
let connection = ["Connecting", ""]; // null while connected
let attention = false;
let shownTime = null;
let drawnAt = [];
let delays = [];
let sent = { text: "", at: 0 };

const link = new Link({
  opened() {
    connection = null;
    link.send({ do: "attention", on: attention });
    sendHands();
  },
  closed(finished) {
    const ending = state.fault ? ["The drive had to end", state.fault] : ["All done", "The terminal says what was saved. You can close this tab."];
    connection = finished ? ending : ["Connection lost", "Trying again…"];
    setChip("who", "");
    setText("speed", "–");
    render();
  },
  news(changes) {
    if (changes.notice && "notice" in state) toast(changes.notice.text);
    Object.assign(state, changes);
    if (changes.tape) drawHistogram(changes.tape.histogram);
    if (changes.chart) drawChart(changes.chart);
    if (Object.keys(changes).some((key) => key !== "tape")) render();
    renderTape();
  },
  frame(readings, bitmap) {
    paint($("video"), bitmap);
    shownTime = readings.time;
    drawnAt.push(performance.now());
    if (readings.delay !== null) delays.push(readings.delay);
    const [who, tone] = DRIVERS[readings.who] ?? ["", ""];
    setChip("who", who, tone);
    $("wheel").className = `gauge ${tone}`;
    setGauge(readings.steer, readings.proposed);
    setSpeed(readings.speed, state.unit);
    setTurn(readings.command);
    setText("throttle", String(Math.round(readings.throttle * 100)));
  },
  seen: () => (document.hidden ? link.send({ seen: true }) : sendHands(true)), // one message wakes the car once
});
const hands = new Hands(() => sendHands());

function sendHands(seen = false) {
  if (document.hidden) return;
  const order = { do: "hands", ...hands.read() };
  const text = JSON.stringify(order), now = performance.now();
  if ((seen || text !== sent.text || now - sent.at >= HEARTBEAT_MS) && link.send({ ...order, seen })) sent = { text, at: now };
}

function render() {
  const usable = !connection && state.inControl;
  const waiting = state.blind && ["Waiting for the camera", `No picture is coming from ${state.title}.`];
  const finishing = state.finished && ["Finishing", state.chart?.note ?? ""];
  const halt = state.halt !== "unattended" && HALTS[state.halt];
  const curtain = connection || finishing || halt || waiting || HALTS[state.halt];
  $("curtain").hidden = !curtain;
  if (curtain) {
    setText("curtain-title", curtain[0]);
    setText("curtain-text", curtain[1]);
  }
  if (!state.orders) return;
  for (const button of all("[data-order]")) {
    button.hidden = !state.orders.includes(button.dataset.order);
    button.disabled = !usable;
  }
  // A judge's key is kept while the link is down, and sent when it is back.
  for (const button of all("[data-judge]")) button.disabled = !state.inControl;
  for (const button of all("#modes button")) button.ariaPressed = button.dataset.with === state.mode;
  for (const button of all("#routes button")) button.ariaPressed = button.dataset.with === COMMANDS[state.command];
  document.body.classList.toggle("watching", !usable);
  setText("title", state.title);
  setText("viewers", !state.inControl ? "Watching" : state.viewers > 1 ? `${state.viewers - 1} watching` : "");
  $("take").hidden = Boolean(connection) || state.inControl;
  $("finish").hidden ||= !state.inControl;
  $("go").hidden = !(usable && halt);
  $("stop").ariaPressed = Boolean(halt);
  $("cruise").ariaPressed = state.cruise;
  $("cruise").disabled ||= state.mode === "auto" || Boolean(state.halt);
  $("attention").hidden = !state.hasModel;
  $("attention").ariaPressed = attention;
  $("modes").hidden = !state.orders.includes("mode");
  $("takeover-hint").hidden = state.mode === "manual";
  $("judge").hidden = !state.judged;
  $("chart").hidden = !state.chart;
  renderTape();
}

function renderTape() {
  const tape = state.tape;
  $("tape").hidden = !tape;
  if (!tape) return;
  const status = !tape.on ? "Not recording" : tape.rolling ? `Recording ${clock(tape.seconds)}` : "Records when moving";
  setChip("taping", connection ? "" : status, tape.on ? (tape.rolling ? "bad" : "person") : "");
  setText("kept", `${count(tape.frames, "frame")} in ${tape.name}`);
  setText("trouble", tape.trouble ?? "");
  $("trouble").hidden = !tape.trouble;
  $("record").ariaPressed = tape.on;
  $("erase").disabled = !state.inControl || !tape.frames;
  $("undo").disabled = !state.inControl || !tape.canUndo;
}

function showRates() {
  const now = performance.now();
  drawnAt = drawnAt.filter((at) => now - at < 2000);
  const rate = drawnAt.length > 1 ? (1000 * (drawnAt.length - 1)) / (drawnAt.at(-1) - drawnAt[0]) : 0;
  setText("fps", rate.toFixed(0));
  setText("delay", delays.length ? (1000 * delays.sort((a, b) => a - b)[delays.length >> 1]).toFixed(0) : "–");
  delays = [];
}

for (const button of all("[data-order]")) {
  const { order, with: argument } = button.dataset;
  button.onclick = () => link.send({ do: order, with: argument ? [argument] : [] });
}
for (const button of all("[data-judge]")) button.onclick = () => link.judge(button.dataset.judge, shownTime);
$("stop").onclick = $("stop").onpointerdown = () => link.stop();
$("take").onclick = () => (state.mayTake ? link.send({ do: "take" }) : toast("Someone is driving. Stop the car first."));
$("attention").onclick = () => {
  attention = !attention;
  link.send({ do: "attention", on: attention });
  render();
};
document.addEventListener("visibilitychange", () => (document.hidden ? link.send({ do: "away" }) : sendHands()));
bindButtons();
setInterval(() => sendHands(), POLL_MS);
setInterval(showRates, 500);
