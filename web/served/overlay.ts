import type { Area, Mask } from "./mask.js";

/** Phones refuse a larger canvas. */
const LONGEST_SIDE = 4096;
/** Seldom found in a photo. The style sheet lets the photo show through. */
const COLOUR = new Uint32Array(Uint8Array.of(255, 45, 140, 255).buffer)[0] as number;

/** Shows the mask on a canvas: all of it, or only an area that has changed since. */
export function showMask(canvas: HTMLCanvasElement, mask: Mask, changed?: Area): void {
  const scale = Math.min(LONGEST_SIDE / Math.max(mask.width, mask.height), 1);
  if (!changed) Object.assign(canvas, { width: Math.ceil(mask.width * scale), height: Math.ceil(mask.height * scale) });
  const area = changed ?? { left: 0, top: 0, right: mask.width, bottom: mask.height };
  const [left, top] = [Math.floor(area.left * scale), Math.floor(area.top * scale)];
  const [width, height] = [Math.ceil(area.right * scale) - left, Math.ceil(area.bottom * scale) - top];
  if (width <= 0 || height <= 0) return;

  const image = new ImageData(width, height);
  const colours = new Uint32Array(image.data.buffer);
  for (let y = 0, to = 0; y < height; ++y) {
    const row = Math.floor((top + y) / scale) * mask.width;
    for (let x = 0; x < width; ++x, ++to) if (mask.pixels[row + Math.floor((left + x) / scale)]) colours[to] = COLOUR;
  }
  canvas.getContext("2d")?.putImageData(image, left, top);
}
