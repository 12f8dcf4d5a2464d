// What the page knows, and its link to the console.

import { seconds } from "./dom.js";

const LOST_S = 6;
const MOST_LOGGED = 100;

export const state = {
  connected: true,
  operator: "",
  nodes: [],
  calls: new Map(),
  verdicts: new Map(),
  pending: new Map(),
  log: [],
  selected: null,
  filter: null,
};

let token = "";
let kept = 0;
let bySpecies = new Map();

const keyOf = (node, journal, seq) => `${node}/${journal}/${seq}`;

export const isUp = (node) => state.connected && node.link === "up";
export const nameOf = (node) => node.status?.node ?? node.endpoint;

export function channelName(node, { source, channel }) {
  return `${state.nodes.length > 1 ? `${nameOf(node)} · ` : ""}${source} ${channel}`;
}

// "pending", "confirmed", "rejected", or "" for a call that nobody has judged.
export function standing(call) {
  return state.pending.has(call.key) ? "pending" : (state.verdicts.get(call.key)?.verdict ?? "");
}

export async function post(node, what, body) {
  const reply = await fetch(`nodes/${node.index}/${what}`, {
    method: "POST",
    headers: { "x-edgewhale-token": token },
    body: JSON.stringify(body),
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

export function connect(onChange, onSpectrogram) {
  let source;
  let heardAt;
  const open = () => {
    source?.close();
    heardAt = performance.now();
    source = new EventSource("events");
    source.onmessage = ({ data }) => {
      heardAt = performance.now();
      const { node, kind, body } = JSON.parse(data);
      if (body?.type === "spectrogram") return onSpectrogram(state.nodes[node], body);
      if (kind === "hello") greet(body);
      if (kind === "message") receive(state.nodes[node], body);
      if (kind === "quiet") state.nodes[node].link = body;
      if (kind === "missed") log(state.nodes[node], { type: "missed", reason: body }, Date.now() / 1000);
      if (kind !== "beat") onChange();
    };
    source.onerror = lose;
  };
  const lose = () => {
    state.connected = false;
    onChange();
  };
  open();
  // A cut cable raises no error, so silence is timed too.
  setInterval(() => {
    if (performance.now() - heardAt < LOST_S * 1000) return;
    lose();
    open();
  }, 1000);
}

function greet(hello) {
  ({ token, kept } = hello);
  state.connected = true;
  state.operator = hello.operator;
  state.nodes = hello.nodes.map((endpoint, index) => ({ index, endpoint, link: "waiting" }));
  state.calls.clear();
  state.verdicts.clear();
  state.log = [];
  bySpecies = new Map();
}

function receive(node, message) {
  switch (message.type) {
    case "status":
      return Object.assign(node, { status: message, link: "up" });
    case "detection":
      return addCall(node, message);
    case "verdict": {
      const key = keyOf(node.index, message.of_journal || message.journal, message.of);
      state.verdicts.set(key, message);
      if (state.pending.get(key) === message.verdict) state.pending.delete(key);
      return;
    }
    case "alert":
      return log(node, message, seconds(message.last_call));
    case "gap":
      return log(node, message, seconds(message.end));
  }
}

function addCall(node, message) {
  const key = keyOf(node.index, message.journal, message.seq);
  const times = { from: seconds(message.start), to: seconds(message.end) };
  state.calls.set(key, { ...message, ...times, key, node });
  const keys = bySpecies.get(message.species) ?? [];
  bySpecies.set(message.species, keys);
  if (keys.push(key) > kept) {
    const [oldest] = keys.splice(keys[0] === state.selected ? 1 : 0, 1);
    state.calls.delete(oldest);
    state.verdicts.delete(oldest);
  }
}

function log(node, message, time) {
  state.log.unshift({ node, message, time });
  state.log.sort((a, b) => b.time - a.time).splice(MOST_LOGGED);
}
