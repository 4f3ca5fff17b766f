// Pictures that the user chose. The daemon makes inputs of them; this only shows them.

import { h } from "./dom.js";
import { layouts } from "./tensor.js";

async function isJpegOrPng(file) {
  const start = new Uint8Array(await file.slice(0, 3).arrayBuffer()).join();
  return ["255,216,255", "137,80,78"].includes(start);
}

// The picture upright, at no more than `side` pixels.
export function canvasOf(selector, bitmap, side, label) {
  const zoom = Math.min(1, side / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((size) => Math.ceil(size * zoom));
  const canvas = h(selector, { width, height, role: "img", "aria-label": label });
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, width, height);
  return canvas;
}

// Resolves to the `file` to send, which is a PNG if the daemon would not read the user's own, and
// its `bitmap`. A damaged JPEG or PNG has none, and is left for the daemon to explain.
export async function openPicture(file) {
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (await isJpegOrPng(file)) return { file, bitmap };
  if (!bitmap)
    throw new Error(`${file.name} is neither a .npy file nor a picture that this browser reads.`);
  const png = await new Promise((resolve) => canvasOf("canvas", bitmap, Infinity, "").toBlob(resolve));
  return { file: new File([png], `${file.name.replace(/\.\w+$/, "")}.png`), bitmap };
}

// The input's own `width` and `height`, and the shares of the picture's that its crop keeps.
export function framing(bitmap, input, { layout: name, resize } = {}) {
  const ways = layouts(input.shape);
  const { width = -1, height = -1 } = ways.find((way) => way.name === name) ?? ways[0] ?? {};
  const least = resize / Math.min(bitmap.width, bitmap.height) || 0;
  const zoom = Math.max(least, width / bitmap.width, height / bitmap.height);
  const share = (size, whole) => (resize && size > 0 ? size / (whole * zoom) : 1);
  const own = (size, whole) => (size > 0 ? size : whole * (resize || width > 0 || height > 0 ? zoom : 1));
  return {
    width: own(width, bitmap.width),
    height: own(height, bitmap.height),
    across: share(width, bitmap.width),
    down: share(height, bitmap.height),
  };
}
