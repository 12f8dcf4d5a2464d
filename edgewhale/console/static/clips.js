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
  const image = await createImageBitmap(toImage(levelsDb, picture.rows));
  return { ...picture, image, end: picture.start + (image.width - 1) * picture.step_s };
}

// `margin` is the ratio of frequency shown beyond each edge of the call.
export function drawPicture(canvas, picture, call, from, to, margin) {
  const lowHz = Math.max(picture.low_hz, (call.low_hz ?? 0) / margin);
  const highHz = Math.min(picture.high_hz, (call.high_hz ?? Infinity) * margin);
  const view = new View(canvas, from, to, lowHz, highHz);
  view.image(picture.image, picture.start, picture);
  return view;
}
