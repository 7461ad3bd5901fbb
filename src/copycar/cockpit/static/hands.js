// Keys, thumbs and a gamepad, as one reading. A control that nobody touches is null.

import { $, clamp, isShortcut, keyName, pressButton, setText } from "./page.js";

const KEYS = {
  arrowleft: ["steer", -1], a: ["steer", -1], arrowright: ["steer", 1], d: ["steer", 1],
  arrowup: ["throttle", 1], w: ["throttle", 1], arrowdown: ["throttle", -1], s: ["throttle", -1],
};
const DEAD_ZONE = 0.1;
const KNOB_MARGIN_PX = 28;

export class Hands {
  #keys = new Map();
  #touch = { steer: null, throttle: null };
  #centred = new Set();
  #buttonsDown = new Set();

  constructor(changed) {
    addEventListener("keydown", (event) => {
      const key = KEYS[keyName(event)];
      if (!key || isShortcut(event)) return;
      event.preventDefault();
      if (event.repeat) return;
      this.#keys.set(event.code, key);
      changed();
    });
    addEventListener("keyup", (event) => {
      if (event.key === "Meta") this.#keys.clear(); // macOS reports no key let go while Command is down
      this.#keys.delete(event.code);
      changed();
    });
    addEventListener("blur", () => {
      this.#keys.clear(); // their release will go to another window
      changed();
    });
    this.#bindPad("steer", (box, event) => (event.clientX - box.x - box.width / 2) / (box.width / 2 - KNOB_MARGIN_PX), changed);
    this.#bindPad("throttle", (box, event) => (box.y + box.height / 2 - event.clientY) / (box.height / 2 - KNOB_MARGIN_PX), changed);
  }

  read() {
    const keys = Object.fromEntries(this.#keys.values()); // of two opposite keys, the later wins
    const gamepad = this.#readGamepad();
    const steer = this.#touch.steer ?? gamepad.steer;
    const throttle = this.#touch.throttle ?? gamepad.throttle;
    return {
      steer: steer ?? keys.steer ?? null,
      throttle: throttle ?? keys.throttle ?? null,
      ramped: steer === null && (throttle === null || "steer" in keys),
    };
  }

  #bindPad(control, position, changed) {
    const pad = $(`${control}-pad`);
    const hold = (value) => {
      this.#touch[control] = value;
      pad.classList.toggle("held", value !== null);
      pad.style.setProperty("--at", value ?? 0);
      changed();
    };
    const follow = (event) => hold(clamp(position(pad.getBoundingClientRect(), event), -1, 1));
    pad.addEventListener("pointerdown", (event) => {
      pad.setPointerCapture(event.pointerId);
      follow(event);
    });
    pad.addEventListener("pointermove", (event) => pad.hasPointerCapture(event.pointerId) && follow(event));
    for (const end of ["pointerup", "pointercancel"]) pad.addEventListener(end, () => hold(null));
    pad.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  #readGamepad() {
    const reading = { steer: null, throttle: null };
    for (const pad of navigator.getGamepads?.() ?? []) {
      if (!pad) continue;
      const standard = pad.mapping === "standard";
      const triggers = standard ? pad.buttons[7].value - pad.buttons[6].value : 0;
      const stick = this.#axis(pad, standard ? 3 : 1);
      reading.steer ??= this.#axis(pad, 0);
      reading.throttle ??= beyondDeadZone(triggers) ?? (stick && -stick); // up is negative
      setText("gamepad", standard ? "Gamepad: left stick steers, triggers drive, B stops" : "Gamepad: the stick drives");
      if (standard) pad.buttons.forEach((button, index) => this.#button(pad, index, button.pressed));
    }
    return reading;
  }

  /** A pedal may rest at one end of its axis, so an axis counts only once it has been seen in the middle. */
  #axis(pad, index) {
    const value = beyondDeadZone(pad.axes[index] ?? 0);
    const name = `${pad.id} ${pad.index} ${index}`;
    if (value === null) this.#centred.add(name);
    return this.#centred.has(name) ? value : null;
  }

  #button(pad, index, pressed) {
    const name = `${pad.index} ${index}`;
    if (!pressed) this.#buttonsDown.delete(name);
    else if (!this.#buttonsDown.has(name)) {
      this.#buttonsDown.add(name);
      pressButton(`[data-pad="${index}"]`);
    }
  }
}

function beyondDeadZone(value) {
  const size = (Math.min(1, Math.abs(value)) - DEAD_ZONE) / (1 - DEAD_ZONE);
  return size > 0 ? Math.sign(value) * size : null;
}
