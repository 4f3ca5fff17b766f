// Turns a picture into an input tensor, by settings that are shown and can be edited.

import { field, h, percent, select } from "./dom.js";
import { integerRange, layouts } from "./tensor.js";

// Each is [mean, deviation], in pixel values.
const PRESETS = {
  "0 to 255": ["0", "1"],
  "-128 to 127": ["128", "1"],
  "0 to 1": ["0", "255"],
  "-1 to 1": ["127.5", "127.5"],
  ImageNet: ["123.675 116.28 103.53", "58.395 57.12 57.375"],
};

export const pictureLayouts = (input) =>
  layouts(input.shape).filter(({ channels }) => [1, 3, 4].includes(channels));

// A graph does not say how it was trained, so this is the habit of its type and layout.
function likelyPreset(dtype, layout) {
  if (dtype === "INT8") return "-128 to 127";
  if (integerRange(dtype)) return "0 to 255";
  return layout.name === "NCHW" && layout.channels === 3 ? "ImageNet" : "0 to 1";
}

// One number for each channel, from a field that holds that many or just one.
function numbers(label, control, channels, { nonzero = false } = {}) {
  const values = control.value.trim().split(/,?\s+|,/).map((word) => (word ? Number(word) : NaN));
  const valid = (value) => Number.isFinite(value) && !(nonzero && value === 0);
  if (![1, channels].includes(values.length) || !values.every(valid)) {
    const amount = channels > 1 ? `one number or ${channels}` : "a number";
    throw new Error(`${label} takes ${amount}${nonzero ? ", other than 0" : ""}.`);
  }
  return Array.from({ length: channels }, (_, channel) => values[channel % values.length]);
}

// Returns the RGBA bytes of the picture at the layout's size.
function draw(canvas, bitmap, { width, height, channels }, crop) {
  Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white";
  if (channels < 4) context.fillRect(0, 0, width, height);
  const zoom = Math.max(width / bitmap.width, height / bitmap.height);
  const [across, down] = crop ? [bitmap.width * zoom, bitmap.height * zoom] : [width, height];
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, (width - across) / 2, (height - down) / 2, across, down);
  return context.getImageData(0, 0, width, height).data;
}

function gather(pixels, layout, order, convert) {
  const { batch, height, width, channels } = layout;
  const size = height * width * channels;
  const data = new Float64Array(batch * size);
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at += 4) {
      const grey = Math.round(0.299 * pixels[at] + 0.587 * pixels[at + 1] + 0.114 * pixels[at + 2]);
      for (let c = 0; c < channels; c++)
        data[layout.index(y, x, c)] = convert(channels === 1 ? grey : pixels[at + order[c]], c);
    }
  }
  for (let sample = 1; sample < batch; sample++) data.copyWithin(sample * size, 0, size);
  return data;
}

export class Picture {
  constructor(input, bitmap) {
    this.input = input;
    this.bitmap = bitmap;
    this.range = integerRange(input.dtype);
    this.layouts = pictureLayouts(input);
    this.canvas = h("canvas.preview", { role: "img", "aria-label": "The picture, resized" });
    this.note = h("p.muted");
    this.element = h("div.picture", {}, this.canvas, this.#settings(), this.note);
  }

  #settings() {
    const text = (name, value) => h("input", { name, value, size: 3, spellcheck: false });
    const controls = (this.controls = {
      layout: select(this.layouts.map(({ name }) => name)),
      fit: select(["Stretch", "Crop"]),
      order: select(["RGB", "BGR"]),
      preset: select([...Object.keys(PRESETS), "Custom"]),
      mean: text("mean", ""),
      deviation: text("deviation", ""),
      scale: text("scale", "1"),
      zero: text("zero", "0"),
    });
    const { preset, mean, deviation } = controls;
    preset.value = likelyPreset(this.input.dtype, this.layouts[0]);
    preset.onchange = () => {
      if (PRESETS[preset.value]) [mean.value, deviation.value] = PRESETS[preset.value];
      mean.size = deviation.size = Math.max(3, mean.value.length);
    };
    preset.onchange();
    mean.oninput = deviation.oninput = () => (preset.value = "Custom");
    return h("div.settings", {},
      field("Layout", controls.layout), field("Resize", controls.fit),
      this.layouts.some(({ channels }) => channels > 1) && field("Channels", controls.order),
      field("Scaling", preset), field("Mean", mean), field("Deviation", deviation),
      this.range && [field("Scale", controls.scale), field("Zero point", controls.zero)]);
  }

  // The chosen layout, whose open dimensions are those of the one picture.
  #layout() {
    const layout = { ...this.layouts[this.controls.layout.selectedIndex] };
    const own = { batch: 1, height: this.bitmap.height, width: this.bitmap.width };
    for (const axis in own) if (layout[axis] < 0) layout[axis] = own[axis];
    return layout;
  }

  // Also brings the preview and the note up to date. It throws if a setting is wrong.
  tensor() {
    const { controls, range } = this;
    const layout = this.#layout();
    const mean = numbers("Mean", controls.mean, layout.channels);
    const deviation = numbers("Deviation", controls.deviation, layout.channels, { nonzero: true });
    const [scale] = numbers("Scale", controls.scale, 1, { nonzero: true });
    const [zero] = numbers("Zero point", controls.zero, 1);
    const pixels = draw(this.canvas, this.bitmap, layout, controls.fit.value === "Crop");
    const order = controls.order.value === "BGR" ? [2, 1, 0, 3] : [0, 1, 2, 3];
    let clamped = 0;
    const data = gather(pixels, layout, order, (pixel, channel) => {
      const value = (pixel - mean[channel]) / deviation[channel];
      if (!range) return value;
      const whole = Math.round(value / scale + zero);
      clamped += whole < range[0] || whole > range[1];
      return Math.min(Math.max(whole, range[0]), range[1]);
    });
    const share = percent((clamped * layout.batch) / data.length);
    this.note.textContent =
      `Each value is (pixel − mean) ÷ deviation${range ? " ÷ scale + zero point, rounded" : ""}.` +
      (clamped ? ` ${share} of them do not fit ${this.input.dtype}, and are clamped.` : "");
    const shape = layout.shape(layout.batch, layout.height, layout.width);
    return { dtype: this.input.dtype, shape, data };
  }
}
