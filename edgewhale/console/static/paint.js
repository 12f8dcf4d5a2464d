// Drawing spectrograms, their axes and the boxes around calls.

import { standing } from "./state.js";

const [DARKEST_DB, BRIGHTEST_DB] = [-3, 21];
const STOPS = [[6, 10, 16], [13, 32, 52], [24, 86, 112], [66, 160, 150], [190, 220, 150], [255, 250, 215]];
const PALETTE = Array.from({ length: 256 }, (_, i) => {
  const at = (i / 256) ** 1.25 * (STOPS.length - 1);
  const [from, to] = STOPS.slice(Math.floor(at));
  return [...from.map((value, c) => value + (to[c] - value) * (at % 1)), 255];
});
const BOXES = { "": "#ffb86b", pending: "#e0b04c", confirmed: "#7ff0d0", rejected: "#8494a3" };
const FONT = "12px system-ui, sans-serif";

export function bytes(base64) {
  const text = atob(base64.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(text, (letter) => letter.charCodeAt(0));
}

// `levels` is column after column, lowest row first, in decibels over the noise.
export function toImage(levels, rows, peakDb = 0) {
  const width = levels.length / rows;
  const image = new ImageData(width, rows);
  levels.forEach((level, i) => {
    const share = (level - DARKEST_DB) / (Math.max(BRIGHTEST_DB, peakDb) - DARKEST_DB);
    const shade = Math.max(0, Math.min(255, Math.round(255 * share)));
    image.data.set(PALETTE[shade], 4 * ((rows - 1 - (i % rows)) * width + Math.floor(i / rows)));
  });
  return image;
}

// A cleared canvas that shows `from` to `to` in seconds, and `lowHz` to `highHz` by pitch.
export class View {
  constructor(canvas, from, to, lowHz, highHz) {
    Object.assign(this, { from, to, lowHz, highHz });
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = FONT;
  }

  x(moment) {
    return ((moment - this.from) / (this.to - this.from)) * this.width;
  }

  y(hz) {
    return (Math.log(this.highHz / Math.max(hz, 1)) / Math.log(this.highHz / this.lowHz)) * this.height;
  }

  // `start` is the middle of the image's first column.
  image(image, start, { step_s, low_hz, high_hz }) {
    const [left, top] = [this.x(start - step_s / 2), this.y(high_hz)];
    const right = this.x(start + (image.width - 0.5) * step_s);
    this.pen.drawImage(image, left, top, right - left, this.y(low_hz) - top);
  }

  text(label, x, y, align, colour = "#9fb0bf") {
    Object.assign(this.pen, { textAlign: align, fillStyle: colour, strokeStyle: "#060a10", lineWidth: 3 });
    this.pen.lineJoin = "round";
    this.pen.strokeText(label, x, y);
    this.pen.fillText(label, x, y);
  }

  pitchAxis() {
    let below = this.height + 8;
    for (const hz of [10, 20, 50, 100, 200, 400]) {
      const y = this.y(hz);
      if (y < 8 || y > below - 15) continue;
      below = y;
      this.text(`${hz} Hz`, this.width - 5, y + 4, "right");
    }
  }

  timeAxis(every, label) {
    for (let at = Math.ceil(this.from / every) * every; at < this.to; at += every) {
      const x = this.x(at);
      if (x < 30 || x > this.width - 80) continue;
      this.text(label(at), x, this.height - 3, "center");
      this.pen.fillRect(x, this.height - 20, 1, 4);
    }
  }

  // The box stands a little clear of the call, so as to hide none of it.
  box(call, label = "", bold = false) {
    const [left, top] = [this.x(call.from) - 3, this.y(call.high_hz ?? this.highHz) - 3];
    const [right, bottom] = [this.x(call.to) + 3, this.y(call.low_hz ?? this.lowHz) + 3];
    const colour = bold ? "#fff" : BOXES[standing(call)];
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: bold ? 2 : 1 });
    this.pen.setLineDash(standing(call) === "rejected" ? [3, 3] : []);
    this.pen.strokeRect(Math.round(left) + 0.5, Math.round(top) + 0.5, right - left, bottom - top);
    this.pen.setLineDash([]);
    if (label) this.text(label, (left + right) / 2, top > 16 ? top - 4 : bottom + 13, "center", colour);
    return { left, top, right, bottom, key: call.key };
  }
}
