// What both pages share. Text only ever goes in as textContent, for file names and notes are the user's.

export const $ = (id) => document.getElementById(id);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const signed = (value) => (value < -0.005 ? "−" : "+") + Math.abs(value).toFixed(2);
export const COMMANDS = ["follow", "left", "right", "straight"];

export function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function setChip(id, text, tone = "") {
  const chip = $(id);
  chip.hidden = !text;
  setText(id, text || "");
  if (chip.dataset.tone === tone) return;
  if (chip.dataset.tone) chip.classList.remove(chip.dataset.tone);
  if (tone) chip.classList.add(tone);
  chip.dataset.tone = tone;
}

export function setTurn(command) {
  setChip("turn", command ? ["", "Turn left", "Turn right", "Straight on"][command] : "", COMMANDS[command]);
}

export function setSpeed(metresASecond, unit) {
  const known = Number.isFinite(metresASecond);
  setText("speed", known ? (metresASecond / unit.size).toFixed(unit.name === "mph" ? 0 : 2) : "–");
  setText("speed-unit", known ? unit.name : "");
}

export function setGauge(steer, predicted) {
  setText("steer", Number.isFinite(steer) ? signed(steer) : "–");
  $("steer-fill").style.setProperty("--at", steer || 0);
  $("needle").hidden = !Number.isFinite(predicted);
  $("needle").style.setProperty("--at", predicted || 0);
}

export function paint(canvas, bitmap) {
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    canvas.parentElement.style.setProperty("--shape", bitmap.width / bitmap.height);
  }
  canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
  bitmap.close();
}

let toastTimer;
export function toast(text, seconds = 3) {
  setText("toast", text);
  $("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), seconds * 1000);
}

/** The letter that is printed on the key where it is a Latin one, and otherwise the key's place. */
export function keyName(event) {
  return (/^[a-z]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit|Numpad)/, "")).toLowerCase();
}

export function isShortcut(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
}

export function pressButton(selector) {
  const button = all(selector).find((candidate) => !candidate.closest("[hidden]"));
  button?.click();
  return Boolean(button);
}

/** A button's data-key presses it. */
export function bindButtons() {
  addEventListener("keydown", (event) => {
    const name = keyName(event);
    if ((isShortcut(event) && name !== "space") || (name === "enter" && event.target.closest("button"))) return;
    const selector = `[data-key="${name}"]`;
    if (event.repeat ? all(selector).length : pressButton(selector)) event.preventDefault();
  });
  // Space has one meaning on each page; on its way up it must not also press a focused button.
  addEventListener("keyup", (event) => event.code === "Space" && event.preventDefault());
  addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
  // A second finger, while a thumb steers, makes no click of its own.
  addEventListener("pointerup", (event) => event.isPrimary || event.target.closest("button")?.click());
}
