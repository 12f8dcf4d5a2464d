// Each channel's live spectrogram.

import { $, clock, fill, make, words } from "./dom.js";
import { View, bytes, toImage } from "./paint.js";
import { channelName, isUp, post, state } from "./state.js";

const SPANS_S = [60, 120, 300, 30];
const KEPT_S = 300;
const TILE = 256;
const STALE_S = 4;

let lanes = new Map();
let span = 0;
let page = 0;
let due = null;

const keyOf = (node, { source, channel }) => `${node.index}/${source}/${channel}`;

const isFresh = (lane) => performance.now() - lane.paintedAt < STALE_S * 1000;
const leader = () => [...lanes.values()].find(isFresh) ?? [...lanes.values()].find((lane) => lane.axes);

class Lane {
  constructor(select) {
    this.canvas = make("canvas");
    this.label = make("div", "label");
    this.cover = make("div", "cover");
    this.element = make("div", "lane", this.canvas, this.label, this.cover);
    this.tiles = [];
    this.boxes = [];
    this.columns = 0;
    this.paintedAt = -Infinity;
    this.canvas.onclick = ({ offsetX: x, offsetY: y }) => {
      const hit = this.boxes.find((b) => b.left <= x && x <= b.right && b.top <= y && y <= b.bottom);
      if (hit) select(hit.key);
    };
  }

  add(message) {
    const { rows, step_s, step_db } = message;
    const image = toImage(this.overNoise(bytes(message.levels), rows).map((over) => over * step_db), rows);
    const start = Date.parse(message.start) / 1000;
    let tile = this.tiles.at(-1);
    const joins = tile && Math.abs(start - this.end) < step_s;
    // A new tile starts at its own time, so a gap in the audio stays a gap in the picture.
    if (!joins || tile.used + image.width > tile.canvas.width) {
      if (start < this.end - 1) this.tiles = [];
      tile = { start, used: 0, canvas: new OffscreenCanvas(Math.max(TILE, image.width), rows) };
      this.tiles = [...this.tiles.filter((old) => old.start > start - KEPT_S - 60), tile];
    }
    tile.canvas.getContext("2d").putImageData(image, tile.used, 0);
    tile.used += image.width;
    // Drawn twice, the last column hides the seam with the next tile.
    tile.canvas.getContext("2d").putImageData(image, tile.used - image.width + 1, 0, image.width - 1, 0, 1, rows);
    Object.assign(this, { end: start + image.width * step_s, axes: message, paintedAt: performance.now() });
    this.cover.textContent = this.covering();
    drawSoon();
  }

  // Each row's floor creeps towards its median: quickly at first, then too slowly to erase a tonal call.
  overNoise(levels, rows) {
    this.floor ??= Float32Array.from(levels.subarray(0, rows));
    return Float32Array.from(levels, (level, i) => {
      const row = i % rows;
      if (!row) this.columns++;
      const over = level - this.floor[row];
      this.floor[row] += Math.sign(over) * Math.max(0.02, 30 / (this.columns + 10));
      return over;
    });
  }

  draw() {
    if (!this.axes) return;
    const spanS = SPANS_S[span];
    const right = this.rightEdge() + spanS * (50 / this.canvas.clientWidth);
    const view = new View(this.canvas, right - spanS, right, this.axes.low_hz, this.axes.high_hz);
    for (const tile of this.tiles) view.image(tile.canvas, tile.start, this.axes);
    view.pen.fillStyle = "#0f161e";
    view.pen.fillRect(view.x(Math.max(this.end, this.rightEdge())), 0, view.width, view.height);
    view.pitchAxis();
    if (this === leader()) new View($("times"), view.from, view.to).timeAxis(spanS / 6, clock);
    this.boxes = [...state.calls.values()]
      .filter((call) => call.to > view.from && keyOf(call.node, call) === this.key)
      .map((call) => view.box(call, spanS <= 120 ? call.species : "", call.key === state.selected));
    this.element.dataset.boxes = this.boxes.length;
  }

  // Lanes share the first one's clock, unless they are far from it, as a replayed file is.
  rightEdge() {
    const { end } = leader();
    return Math.abs(end - this.end) < KEPT_S ? end : this.end;
  }

  covering() {
    if (!isUp(this.node)) return "NO LINK";
    if (!this.channel.listening) return `NOT LISTENING: ${words(this.channel.reason ?? "no audio")}`;
    return isFresh(this) ? "" : "Waiting for the picture";
  }

  show(key, node, channel) {
    Object.assign(this, { key, node, channel });
    const level = channel.level_dbfs == null ? "" : `  ${channel.level_dbfs.toFixed(0)} dBFS`;
    const doubts = Object.entries(channel.coverage)
      .filter(([, how]) => how !== "ok" && how !== "warming")
      .map(([species, how]) => `${species} ${how}`);
    if (channel.reason) doubts.unshift(words(channel.reason));
    if (channel.lag_s > 3) doubts.push(`${channel.lag_s.toFixed(0)} s behind`);
    const hears = isUp(node) && channel.listening;
    fill(this.label, [
      make("b", "", channelName(node, channel)),
      make("span", "", hears && level),
      make("em", "", hears && doubts.length && ` · ${doubts.join(" · ")}`),
    ]);
    this.element.classList.toggle("deaf", !hears);
    this.cover.textContent = this.covering();
  }
}

// Channels arrive together, so one drawing serves them all.
function drawSoon() {
  due ??= setTimeout(() => {
    due = null;
    lanes.forEach((lane) => lane.draw());
  }, 60);
}

const everyChannel = () =>
  state.nodes.flatMap((node) => (node.status?.channels ?? []).map((channel) => ({ node, channel })));

export function showLanes(select) {
  const all = everyChannel();
  const size = all.length <= 8 ? 8 : 6;
  const pages = Math.max(1, Math.ceil(all.length / size));
  page = (page + pages) % pages;
  const before = lanes;
  lanes = new Map();
  for (const { node, channel } of all.slice(page * size, (page + 1) * size)) {
    const key = keyOf(node, channel);
    lanes.set(key, before.get(key) ?? new Lane(select));
    lanes.get(key).show(key, node, channel);
  }
  if (String([...lanes.keys()]) !== String([...before.keys()])) {
    $("lanes").replaceChildren(...[...lanes.values()].map((lane) => lane.element));
    renewLeases();
  }
  drawSoon();
  $("paging").hidden = pages === 1;
  $("page").textContent = `${page * size + 1} to ${page * size + lanes.size} of ${all.length}`;
  $("span").textContent = `Last ${SPANS_S[span] < 60 ? `${SPANS_S[span]} s` : `${SPANS_S[span] / 60} min`}`;
}

export const addSpectrogram = (node, message) => lanes.get(keyOf(node, message))?.add(message);
export const turnPage = (step) => (page += step);
export const nextSpan = () => (span = (span + 1) % SPANS_S.length);

// A hidden page asks for nothing, so the node stops computing pictures for it.
export function renewLeases() {
  if (document.hidden) return;
  const shown = [...lanes.values()].filter((lane) => isUp(lane.node));
  const groups = new Map();
  for (const { node, channel: { source, channel } } of shown) {
    const key = `${node.index}/${source}`;
    if (!groups.has(key)) groups.set(key, { node, source, channels: [] });
    groups.get(key).channels.push(channel);
  }
  // A lease that fails shows by itself, as a lane that is waiting for its picture.
  for (const { node, ...asked } of groups.values()) post(node, "lease", asked).catch(() => {});
}
