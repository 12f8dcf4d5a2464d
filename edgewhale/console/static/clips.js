// Fetching and drawing the pictures of a call's clip.

import { View, bytes, toImage } from "./paint.js";

export const clipAddress = (call) =>
  `nodes/${call.node.index}/clips/${encodeURIComponent(call.journal)}/${call.seq}`;

// `kind` is "picture" or "denoised". Null if the call's model has no denoiser.
export async function fetchPicture(call, kind) {
  const reply = await fetch(`${clipAddress(call)}/${kind}?${new URLSearchParams({ model: call.model })}`);
  if (!reply.ok) throw new Error(await reply.text());
  const picture = await reply.json();
  if (!picture) return null;
  const levelsDb = Float32Array.from(bytes(picture.levels), (byte) => picture.floor_db + byte * picture.step_db);
  const image = await createImageBitmap(toImage(levelsDb, picture.rows, peakOf(call, picture, levelsDb)));
  return { ...picture, image, end: picture.start + (image.width - 1) * picture.step_s };
}

// A loud call sets the top of the scale, so that its shape is not burnt out.
function peakOf(call, { start, step_s, rows, low_hz, high_hz }, levelsDb) {
  const column = (moment) => Math.max(0, Math.round((moment - start) / step_s));
  const row = (hz) => (rows * Math.log(hz / low_hz)) / Math.log(high_hz / low_hz);
  const [lowest, highest] = [row(call.low_hz ?? low_hz), row(call.high_hz ?? high_hz)];
  return levelsDb.subarray(column(call.from) * rows, column(call.to) * rows)
    .filter((_, i) => lowest <= i % rows && i % rows <= highest)
    .reduce((peak, level) => Math.max(peak, level), 0);
}

// `margin` is the ratio of frequency shown beyond each edge of the call.
export function drawPicture(canvas, picture, call, from, to, margin) {
  const lowHz = Math.max(picture.low_hz, (call.low_hz ?? 0) / margin);
  const highHz = Math.min(picture.high_hz, (call.high_hz ?? Infinity) * margin);
  const view = new View(canvas, from, to, lowHz, highHz);
  view.image(picture.image, picture.start, picture);
  return view;
}
