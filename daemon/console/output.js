// One output of a run, as top classes, a histogram, an image or plain values.

import { bar, field, fill, h, percent, select, short, switcher, table } from "./dom.js";
import { classCount, integerRange, layouts, typeText } from "./tensor.js";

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

// Scores that add up to about 1 are probabilities already, as after a graph's own softmax.
function probabilities(scores, { softmax }) {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const { low, high } = extent(scores);
  if (!softmax) return low >= 0 && high <= 1 && Math.abs(sum(scores) - 1) < 0.2 ? scores : null;
  const powers = scores.map((score) => Math.exp(score - high));
  const total = sum(powers);
  return powers.map((power) => power / total);
}

function ranking({ values, data, card }, first, classes) {
  const scores = values.subarray(first, first + classes);
  const shares = probabilities(scores, card);
  const { fraction } = extent(scores);
  const order = [...scores.keys()].filter((i) => !Number.isNaN(scores[i]));
  const best = order.sort((i, j) => scores[j] - scores[i]).slice(0, TOP);
  const score = (i) => (card.scale ? short(scores[i]) : String(data[first + i]));
  return table(["Class>", card.labels ? "Label" : "", shares ? "Probability>" : "Score>", ""],
    best.map((i) => [
      i, card.labels?.[i], shares ? percent(shares[i]) : score(i),
      bar(shares ? shares[i] : fraction(scores[i])),
    ]));
}

function topClasses(tensor) {
  const classes = classCount(tensor.shape);
  const samples = tensor.values.length / classes;
  return h("div.ranking", {}, Array.from({ length: Math.min(samples, MAX_SAMPLES) }, (_, sample) => [
    samples > 1 && h("p.muted", {}, `Row ${sample + 1} of ${samples}`),
    ranking(tensor, sample * classes, classes),
  ]));
}

// For an output that holds classes, such as a segmentation: the commonest ones.
function classesFound({ values, card }) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const commonest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, 2 * TOP);
  return h("div.ranking", {}, table(["Class>", card.labels ? "Label" : "", "Share>", ""],
    commonest.map(([index, count]) =>
      [index, card.labels?.[index], percent(count / values.length), bar(count / values.length)])));
}

function histogram({ dtype, values, card }) {
  const finite = values.filter(Number.isFinite);
  const { low, high } = extent(finite);
  if (!finite.length) return h("p.muted", {}, "No value is finite.");
  // Bins of integers are whole, or some would hold more possible values than others.
  const step = integerRange(dtype) ? card.scale ?? 1 : 0;
  const width = step ? step * Math.ceil(((high - low) / step + 0.5) / BINS) : (high - low) / BINS || 1;
  const bin = (value) => Math.min(BINS - 1, Math.floor((value - low + step / 2) / width));
  const counts = Array(bin(high) + 1).fill(0);
  for (const value of finite) counts[bin(value)]++;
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

const VIEWS = {
  "Top classes": topClasses, Classes: classesFound, Histogram: histogram, Image: image,
  Values: plainValues,
};

function likelyView({ shape, data, card }) {
  if (card.labels) return card.holds_classes ? "Classes" : "Top classes";
  if (!card.holds_classes && shape.length === 2 && shape[0] === 1 && shape[1] > 1) return "Top classes";
  if (data.length <= 64) return "Values";
  if (!card.holds_classes && data.length === classCount(shape)) return "Top classes";
  const [layout] = layouts(shape);
  return layout?.width >= 16 && layout.height >= 16 ? "Image" : "Histogram";
}

// A tensor of an answer, with its `name`, what the `card` says of it, and its real `values`.
export function withCard(name, tensor, card) {
  const real = (value) => (value - (card.zero_point ?? 0)) * card.scale;
  return { ...tensor, name, card, values: Float64Array.from(tensor.data, card.scale ? real : Number) };
}

// `choices` keeps the view that the user chose from one run to the next.
export function outputView(tensor, choices) {
  const drawable = tensor.data.length > 0 && layouts(tensor.shape).length > 0;
  const unfit = [tensor.card.holds_classes ? "Top classes" : "Classes", !drawable && "Image"];
  const names = Object.keys(VIEWS).filter((view) => !unfit.includes(view));
  const body = h("div.stack");
  const initial = names.includes(choices.view) ? choices.view : likelyView(tensor);
  const views = switcher(`View of ${tensor.name}`, names, initial, (view) =>
    fill(body, VIEWS[view](tensor)));
  views.onchange = ({ target }) => (choices.view = target.value);
  return h("div.output", {},
    h("div.row.spread", {},
      h("h4", {}, tensor.name, " ", h("span.type", {}, typeText(tensor))), views),
    body);
}
