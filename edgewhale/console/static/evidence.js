// The selected call: its pictures, its sound and the verdict on it.

import { callName, verdictText } from "./calls.js";
import { clipAddress, drawPicture, fetchPicture } from "./clips.js";
import { $, clock } from "./dom.js";
import { angle } from "./overview.js";
import { channelName, post, standing, state } from "./state.js";

const SPEEDS = [1, 2, 4, 8, 16, 32];
const AUDIBLE_HZ = 240;
const CAPTIONS = { picture: "Heard", denoised: "Denoised" };

const player = $("player");
let shown = {};

const selected = () => state.calls.get(state.selected);
const band = (call) => ({ low_hz: call.low_hz || 10, high_hz: call.high_hz || 400 });

export function showEvidence() {
  const call = selected();
  for (const button of document.querySelectorAll(".actions button")) button.disabled = !call;
  if (call?.key !== shown.key) load(call);
  $("speed").textContent = `Speed ×${shown.speed ?? 1}`;
  if (!call) return;
  $("call-name").textContent = callName(call);
  $("call-where").textContent = `${channelName(call.node, call)} · ${clock(call.from)}`;
  $("call-facts").textContent = [
    `Score ${call.score.toFixed(2)}`,
    call.low_hz != null && `${call.low_hz.toFixed(0)}–${call.high_hz.toFixed(0)} Hz`,
    `${(call.to - call.from).toFixed(1)} s`,
    call.snr_db != null && `SNR ${call.snr_db.toFixed(0)} dB`,
    call.position && `${angle(call.position.lat, "NS")} ${angle(call.position.lon, "EW")}`,
  ].filter(Boolean).join(" · ");
  $("outcome").textContent = shown.failure || verdictText(call) || "No verdict yet";
  $("outcome").className = shown.failure ? "failed" : standing(call);
  draw(call);
}

function load(call) {
  player.pause();
  shown = {};
  if (!call) return;
  const { low_hz, high_hz } = band(call);
  const speed = SPEEDS.find((s) => s * Math.sqrt(low_hz * high_hz) >= AUDIBLE_HZ) ?? SPEEDS.at(-1);
  const mine = (shown = { key: call.key, speed, notes: {} });
  for (const kind of Object.keys(CAPTIONS)) {
    fetchPicture(call, kind)
      .then((picture) => (mine[kind] = picture), (error) => (mine.notes[kind] = error.message))
      .then(() => mine === shown && draw(call));
  }
}

function draw(call) {
  const { picture, denoised, notes } = shown;
  if (denoised !== undefined || notes.picture) $("denoised").parentNode.hidden = !denoised;
  for (const [kind, caption] of Object.entries(CAPTIONS)) {
    const canvas = $(kind);
    canvas.nextSibling.textContent = notes[kind] ? `No picture: ${notes[kind]}` : caption;
    canvas.dataset.of = picture && shown[kind] ? call.seq : "";
    if (!canvas.dataset.of) {
      canvas.width = 0;
      continue;
    }
    const view = drawPicture(canvas, shown[kind], call, picture.start, picture.end + 0.1 * (picture.end - picture.start), 2.4);
    view.pitchAxis();
    if (kind === "denoised" || !denoised) view.timeAxis(view.to - view.from > 20 ? 10 : 4, clock);
    view.box(call);
    shown.view = view;
  }
}

export function togglePlay() {
  const call = selected();
  if (!call || !player.paused) return player.pause();
  const mine = shown;
  player.src = `${clipAddress(call)}/sound?${new URLSearchParams({ speed: mine.speed, ...band(call) })}`;
  player.play().catch((error) => error.name !== "AbortError" && fail(mine, "The clip can't be played."));
}

export function nextSpeed() {
  shown.speed = SPEEDS[(SPEEDS.indexOf(shown.speed) + 1) % SPEEDS.length];
  player.pause();
  togglePlay();
}

player.onplaying = function follow() {
  const { view, picture, speed } = shown;
  $("playhead").hidden = player.paused || !view;
  if (player.paused) return;
  if (view) $("playhead").style.left = `${view.x(picture.start + player.currentTime * speed)}px`;
  requestAnimationFrame(follow);
};

// It stays pending until the node publishes it: only then is it in the journal.
export async function judge(verdict) {
  const call = selected();
  const by = $("operator").value.trim();
  const mine = shown;
  if (!call) return;
  $("operator").classList.toggle("wanted", !by);
  if (!by) {
    $("operator").focus();
    return fail(mine, "Type your name at the top first: a verdict says who gave it.");
  }
  mine.failure = "";
  state.pending.set(call.key, verdict);
  try {
    await post(call.node, "verdict", { journal: call.journal, of: call.seq, verdict, by });
  } catch (error) {
    state.pending.delete(call.key);
    fail(mine, `The node has not taken the verdict: ${error.message}`);
  }
}

function fail(mine, text) {
  mine.failure = text;
  showEvidence();
}
