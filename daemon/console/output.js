// One output of a run, as top classes, a histogram, an image or plain values.

import {
  attempt, bar, errorBox, field, filePicker, fill, h, onDrop, select, short, switcher, table,
} from "./dom.js";
import { integerRange, layouts, typeText } from "./tensor.js";

const TOP = 5;
const MAX_SAMPLES = 8;
const MAX_VALUES = 1000;
const BINS = 64;

function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return { low, high, fraction: (value) => (value - low) / (high - low || 1) };
}

// One label to a line, in UTF-8 or UTF-16. Line numbers in the file, from 0, are dropped.
async function readLabels(file) {
  const data = new Uint8Array(await file.arrayBuffer());
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[data[0]];
  const lines = new TextDecoder(encoding).decode(data).trimEnd().split(/\r\n?|\n/);
  const numbered = lines.map((line, i) => new RegExp(`^\\s*${i}[:,\\s]+(.+)`).exec(line)?.[1]);
  return numbered.every(Boolean) ? numbered : lines;
}

// The classes are the last axis that is longer than 1.
const classCount = (shape) => shape.findLast((size) => size > 1) ?? 1;

function ranking(tensor, first, classes, labels) {
  const scores = tensor.values.subarray(first, first + classes);
  const { fraction } = extent(scores);
  const order = [...scores.keys()].filter((i) => !Number.isNaN(scores[i]));
  const best = order.sort((i, j) => scores[j] - scores[i]).slice(0, TOP);
  return table(["Class>", labels ? "Label" : "", "Score>", ""], best.map((i) =>
    [i, labels?.[i], String(tensor.data[first + i]), bar(fraction(scores[i]))]));
}

function topClasses(tensor, choices) {
  const classes = classCount(tensor.shape);
  const samples = tensor.values.length / classes;
  const [rankings, error] = [h("div.ranking"), errorBox()];
  const show = () => fill(rankings,
    Array.from({ length: Math.min(samples, MAX_SAMPLES) }, (_, sample) => [
      samples > 1 && h("p.muted", {}, `Row ${sample + 1} of ${samples}`),
      ranking(tensor, sample * classes, classes, choices.labels),
    ]));
  const take = (file) => attempt(error, async () => {
    const labels = await readLabels(file);
    if (labels.length !== classes)
      throw new Error(`${file.name} has ${labels.length} labels, but there are ${classes} classes.`);
    choices.labels = labels;
    show();
  });
  onDrop(rankings, ([file]) => take(file));
  return [show(), h("div.row", {}, filePicker("Choose a labels file", "", take)), error];
}

function histogram({ dtype, values }) {
  const finite = values.filter(Number.isFinite);
  const { low, high } = extent(finite);
  if (!finite.length) return h("p.muted", {}, "No value is finite.");
  // Bins of integers are whole, or some would hold more possible values than others.
  const whole = integerRange(dtype) !== null;
  const width = whole ? Math.ceil((high - low + 1) / BINS) : (high - low) / BINS || 1;
  const counts = Array(Math.min(BINS, Math.floor((high - low) / width) + 1)).fill(0);
  for (const value of finite) counts[Math.min(BINS - 1, Math.floor((value - low) / width))]++;
  const tallest = Math.max(...counts);
  const mean = finite.reduce((sum, value) => sum + value) / finite.length;
  const others = values.length - finite.length;
  const summary = `${finite.length} values, mean ${short(mean)}` +
    (others ? `, and ${others} not finite` : "");
  return [
    h("div.histogram", { role: "img", "aria-label": "Histogram" }, counts.map((n, i) =>
      h("div", {
        title: `${n} from ${short(low + i * width)}`,
        style: { height: n ? `max(2px, ${(100 * n) / tallest}%)` : 0 },
      }))),
    h("div.row.spread.muted", {},
      [short(low), summary, short(high)].map((text) => h("span", {}, text))),
  ];
}

// From dark violet through teal to yellow, getting brighter all the way.
const heat = (t) => [60 + 190 * t * (3 * t - 2), 10 + 220 * t, 90 + 260 * t * (0.8 - t)];

// Three channels are a colour picture. Of any other number, one is drawn as heat.
function paint(canvas, values, layout, channel) {
  const { width, height, channels } = layout;
  const planes = channels === 3 ? [0, 1, 2] : [channel];
  const pixels = Array.from({ length: width * height }, (_, at) =>
    planes.map((plane) => values[layout.index(Math.floor(at / width), at % width, plane)]));
  const { low, high, fraction } = extent(pixels.flat());
  const picture = new ImageData(width, height);
  pixels.forEach((pixel, at) => {
    const colour = channels === 3 ? pixel.map((v) => 255 * fraction(v)) : heat(fraction(pixel[0]));
    picture.data.set([...colour, 255], 4 * at);
  });
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(picture, 0, 0);
  return `${width} × ${height}, from ${short(low)} (dark) to ${short(high)} (bright)`;
}

function image({ shape, values }) {
  const ways = layouts(shape);
  const canvas = h("canvas.image", { role: "img", "aria-label": "The output as an image" });
  const caption = h("p.muted");
  const way = select(ways.map(({ name }) => name));
  const channel = h("input", { type: "number", min: 0, value: 0 });
  const channelField = field("Channel", channel);
  const onchange = () => {
    const layout = ways[way.selectedIndex];
    channel.value = Math.min(Math.max(channel.value | 0, 0), layout.channels - 1);
    channelField.hidden = [1, 3].includes(layout.channels);
    caption.textContent = paint(canvas, values, layout, Number(channel.value)) +
      (layout.batch > 1 ? `; the first of ${layout.batch}` : "");
  };
  onchange();
  return [canvas, caption, h("div.settings", { onchange }, field("Layout", way), channelField)];
}

function plainValues({ shape, data }) {
  const cells = data.slice(0, MAX_VALUES).map(String);
  const width = Math.max(0, ...cells.map((cell) => cell.length));
  const length = shape.at(-1) ?? 1;
  const text = cells.map((cell, i) => cell.padStart(width) + ((i + 1) % length ? "  " : "\n"));
  return [
    h("pre.values", { tabIndex: 0 }, text.join("")),
    data.length > MAX_VALUES && h("p.muted", {}, `The first ${MAX_VALUES} of ${data.length}.`),
  ];
}

const VIEWS = { "Top classes": topClasses, Histogram: histogram, Image: image, Values: plainValues };

function likelyView({ shape, data }) {
  if (shape.length === 2 && shape[0] === 1 && shape[1] > 1) return "Top classes";
  if (data.length <= 64) return "Values";
  if (data.length === classCount(shape)) return "Top classes";
  const [layout] = layouts(shape);
  return layout?.width >= 16 && layout.height >= 16 ? "Image" : "Histogram";
}

// `choices` keeps the view and the labels from one run to the next.
export function outputView(name, tensor, choices) {
  tensor.values = Float64Array.from(tensor.data);
  const drawable = tensor.data.length > 0 && layouts(tensor.shape).length > 0;
  const names = Object.keys(VIEWS).filter((view) => view !== "Image" || drawable);
  const body = h("div.stack");
  const initial = names.includes(choices.view) ? choices.view : likelyView(tensor);
  const views = switcher(`View of ${name}`, names, initial, (view) => {
    choices.view = view;
    fill(body, VIEWS[view](tensor, choices));
  });
  return h("div.output", {},
    h("div.row.spread", {}, h("h4", {}, name, " ", h("span.type", {}, typeText(tensor))), views),
    body);
}
