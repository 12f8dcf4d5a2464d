// Tones: a chime for `possible`, a call for `detected`, and another for a lost link or channel.

import { $ } from "./dom.js";
import { counted, rank, troubles } from "./overview.js";

const POSSIBLE_HZ = [659];
const DETECTED_HZ = [523, 659, 880, 523, 659, 880];
const TROUBLE_HZ = [440, 311, 440, 311];

const audio = new AudioContext();
let muted = false;
let sounded = new Set();

// A browser keeps a page silent until somebody has touched it.
for (const touch of ["pointerup", "keyup"]) addEventListener(touch, () => audio.resume());
audio.onstatechange = showAlarm;

export function toggleAlarm() {
  muted = audio.state === "running" && !muted;
}

export function showAlarm() {
  const blocked = audio.state !== "running";
  $("sound").textContent = blocked ? "Click to arm the alarm" : muted ? "Alarm off" : "Alarm on";
  $("sound").className = blocked || muted ? "wanted" : "";

  const atLeast = (level) => counted()
    .flatMap((node) => Object.values(node.status?.alerts ?? {}))
    .filter((alert) => rank(alert.level) >= rank(level))
    .map((alert) => `${level} ${alert.id}`);
  const [possible, detected] = [atLeast("possible"), atLeast("detected")];
  const wrong = troubles().map(({ key }) => key);
  const isNew = (key) => !sounded.has(key);
  if (!blocked && !muted) {
    if (detected.some(isNew)) play(DETECTED_HZ);
    else if (wrong.some(isNew)) play(TROUBLE_HZ);
    else if (possible.some(isNew)) play(POSSIBLE_HZ);
  }
  sounded = new Set([...possible, ...detected, ...wrong]);
}

function play(notes) {
  notes.forEach((frequency, i) => {
    const at = audio.currentTime + i * 0.25;
    const tone = new OscillatorNode(audio, { frequency, type: "triangle" });
    const envelope = new GainNode(audio, { gain: 0 });
    envelope.gain.setTargetAtTime(0.4, at, 0.01).setTargetAtTime(0, at + 0.15, 0.03);
    tone.connect(envelope).connect(audio.destination);
    tone.start(at);
    tone.stop(at + 0.4);
  });
}
