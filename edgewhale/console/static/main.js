// Keys, buttons and timers, wired to the parts of the page.

import { showAlarm, toggleAlarm } from "./alarm.js";
import { listed, mostUrgent, reveal, showCalls } from "./calls.js";
import { $, clock } from "./dom.js";
import { judge, nextSpeed, showEvidence, togglePlay } from "./evidence.js";
import { addSpectrogram, nextSpan, renewLeases, showLanes, turnPage } from "./lanes.js";
import { everySpecies, showOverview } from "./overview.js";
import { connect, state } from "./state.js";

const RENEW_S = 3;
let due = null;

function show() {
  clearTimeout(due);
  due = null;
  // A new call never takes the selection: a verdict must land on the call that was being looked at.
  if (!state.calls.has(state.selected)) state.selected = mostUrgent()?.key ?? listed()[0]?.key;
  showOverview();
  showAlarm();
  showLanes(select);
  showCalls(select);
  showEvidence();
}

function showSoon() {
  due ??= setTimeout(show, 150);
}

function select(key) {
  state.selected = key ?? state.selected;
  show();
  reveal(key);
}

function step(by) {
  const calls = listed();
  const at = calls.findIndex((call) => call.key === state.selected);
  select(calls[at < 0 ? 0 : at + by]?.key);
}

function filter(digit) {
  const species = everySpecies()[digit - 1];
  state.filter = species === state.filter ? null : species;
  if (state.filter && state.calls.get(state.selected)?.species !== species) step(0);
}

function setNight(on) {
  $("night").ariaPressed = document.body.classList.toggle("night", on);
  localStorage.night = on ? "on" : "";
}

const REPEATING = { arrowup: () => step(-1), k: () => step(-1), arrowdown: () => step(1), j: () => step(1) };
const ACTIONS = {
  ...REPEATING,
  ...Object.fromEntries([..."0123456789"].map((digit) => [digit, () => filter(+digit)])),
  u: () => select(mostUrgent()?.key),
  " ": togglePlay,
  s: nextSpeed,
  c: () => judge("confirmed").then(show),
  r: () => judge("rejected").then(show),
  "[": () => turnPage(-1),
  "]": () => turnPage(1),
  t: nextSpan,
  m: toggleAlarm,
  n: () => setNight(!localStorage.night),
  "?": () => $("keys").showModal(),
};

function act(key) {
  ACTIONS[key]();
  show();
}

addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (event.target === $("operator")) return void (["enter", "escape"].includes(key) && event.target.blur());
  if (event.ctrlKey || event.metaKey || event.altKey || !(key in ACTIONS)) return;
  event.preventDefault();
  if ($("keys").open) $("keys").close();
  else if (!event.repeat || key in REPEATING) act(key);
});

addEventListener("click", ({ target }) => {
  const control = target.closest("[data-key]");
  if (target.closest("dialog")) $("keys").close();
  if (!control) return;
  // Left focused, a button would take the space bar for itself.
  control.blur();
  act(control.dataset.key);
});

// The name lasts as long as the tab, so that the next watch doesn't sign as this one.
$("operator").value = sessionStorage.operator ?? "";
$("operator").oninput = ({ target }) => {
  sessionStorage.operator = target.value;
  target.classList.remove("wanted");
};

addEventListener("resize", showSoon);
document.addEventListener("visibilitychange", renewLeases);
setNight(Boolean(localStorage.night));
setInterval(renewLeases, RENEW_S * 1000);
setInterval(() => ($("clock").textContent = `${clock(Date.now() / 1000)} UTC`), 500);
connect(() => {
  if (sessionStorage.operator === undefined) $("operator").value = state.operator;
  showSoon();
}, addSpectrogram);
