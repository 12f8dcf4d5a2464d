// The list of detections.

import { drawPicture, fetchPicture } from "./clips.js";
import { $, capital, clock, make } from "./dom.js";
import { alertFor, everySpecies, rank } from "./overview.js";
import { channelName, standing, state } from "./state.js";

const rows = new Map();
const unpainted = new Set();
let painting = false;

const onScreen = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) unpainted[isIntersecting ? "add" : "delete"](target);
  paintThumbnails();
});

export const callName = (call) => `${capital(call.species)} whale ${call.call}`;

export function listed() {
  const wanted = (call) => !state.filter || call.species === state.filter;
  return [...state.calls.values()].filter(wanted).sort((a, b) => b.to - a.to);
}

// A species that nobody has confirmed comes first, in the order of the node's models; then the newest.
export function mostUrgent() {
  const order = everySpecies();
  const settled = new Set(order.filter((species) => rank(alertFor(species).level) === rank("confirmed")));
  const place = ({ species }) => order.indexOf(species) + settled.has(species) * order.length;
  const waiting = listed().filter((call) => !standing(call));
  return waiting.sort((a, b) => place(a) - place(b)).find((call) => call.key !== state.selected);
}

export function verdictText(call) {
  if (standing(call) === "pending") return `${capital(state.pending.get(call.key))}: pending`;
  const given = state.verdicts.get(call.key);
  return given ? `${capital(given.verdict)} by ${given.by}` : "";
}

export function showCalls(select) {
  const calls = listed();
  const keys = new Set(calls.map((call) => call.key));
  for (const [key, row] of rows) {
    if (keys.has(key)) continue;
    rows.delete(key);
    unpainted.delete(row);
    onScreen.unobserve(row);
    row.remove();
  }
  let next = $("calls").firstChild;
  for (const call of calls) {
    const row = rows.get(call.key) ?? newRow(call, select);
    if (row === next) next = row.nextSibling;
    else $("calls").insertBefore(row, next);
    row.className = standing(call);
    row.ariaSelected = call.key === state.selected;
    const texts = [`${channelName(call.node, call)} · score ${call.score.toFixed(2)}`, verdictText(call)];
    row.querySelectorAll("small").forEach((small, i) => {
      if (small.textContent !== texts[i]) small.textContent = texts[i];
    });
  }
  const waiting = calls.filter((call) => !standing(call)).length;
  $("calls-title").textContent = state.filter ? `${capital(state.filter)} whale calls only` : "Calls";
  $("next").replaceChildren(`Next of ${waiting} to review`, make("kbd", "", "U"));
  $("next").disabled = !waiting;
}

export const reveal = (key) => rows.get(key)?.scrollIntoView({ block: "nearest" });

function newRow(call, select) {
  const row = make(
    "li",
    "",
    make("canvas"),
    make("b", "", callName(call)),
    make("time", "", clock(call.from)),
    make("small"),
    make("small", "verdict"),
  );
  row.role = "option";
  row.title = call.start;
  Object.assign(row.dataset, { call: call.key, seq: call.seq });
  row.onclick = () => select(call.key);
  rows.set(call.key, row);
  onScreen.observe(row);
  return row;
}

// One at a time, and only for rows on screen, so that a slow link stays free for verdicts.
async function paintThumbnails() {
  if (painting) return;
  painting = true;
  for (const row of unpainted) {
    unpainted.delete(row);
    const call = state.calls.get(row.dataset.call);
    const picture = call && (await fetchPicture(call, "picture").catch(() => null));
    if (!picture) continue;
    drawPicture(row.firstChild, picture, call, call.from - 1, Math.min(picture.end, call.to + 1), 1.6);
    onScreen.unobserve(row);
  }
  painting = false;
}
