// The connection to copycar. It comes back by itself, and a stop or a judge's key waits for it.

const RETRY_MS = 500;

export class Link {
  #page = crypto.getRandomValues(new Uint32Array(2)).join("-");
  #socket;
  #presses = [];
  #pressCount = 0;
  #owesStop = false;
  #ending = false;
  #drawing = Promise.resolve();

  /** `on` has opened(), closed(finished), news(changes), frame(readings, bitmap), and seen(), which must answer each frame. */
  constructor(on) {
    this.on = on;
    this.#connect();
  }

  send(order) {
    const open = this.#socket.readyState === WebSocket.OPEN;
    if (open) this.#socket.send(JSON.stringify(order));
    return open;
  }

  stop() {
    this.#owesStop = !this.send({ do: "stop" });
  }

  judge(key, time) {
    const press = { do: "judge", key, time, id: `${this.#page}-${++this.#pressCount}` };
    this.#presses.push(press);
    this.send(press);
  }

  #connect() {
    const address = new URL(`live?page=${this.#page}`, location.href);
    address.protocol = address.protocol.replace("http", "ws");
    this.#socket = Object.assign(new WebSocket(address), { binaryType: "arraybuffer" });
    this.#socket.onopen = () => {
      if (this.#owesStop) this.stop();
      this.#presses.forEach((press) => this.send(press));
      this.on.opened();
    };
    this.#socket.onmessage = ({ data }) => (typeof data === "string" ? this.#hear(JSON.parse(data)) : this.#see(data));
    this.#socket.onclose = ({ reason }) => {
      // A close can lose its reason when it crosses one of our own messages.
      const finished = this.#ending || reason === "finished";
      this.on.closed(finished);
      if (!finished) setTimeout(() => this.#connect(), RETRY_MS);
    };
  }

  #hear(news) {
    this.#ending ||= news.finished === true || "fault" in news;
    this.#presses.splice(0, this.#presses.findIndex((press) => press.id === news.pressed) + 1);
    this.on.news(news);
  }

  #see(data) {
    const end = 2 + new DataView(data).getUint16(0);
    const readings = JSON.parse(new TextDecoder().decode(data.slice(2, end)));
    const decoding = createImageBitmap(new Blob([data.slice(end)], { type: "image/jpeg" })).catch(() => null);
    this.#drawing = this.#drawing.then(async () => {
      const bitmap = await decoding;
      if (bitmap) this.on.frame(readings, bitmap);
      this.on.seen();
    });
  }
}
