// A detector's boxes, drawn over its picture. Its outputs are those of TensorFlow's detection API:
// boxes [1, N, 4] as top, left, bottom and right; classes and scores [1, N]; and perhaps a count.

import { bar, field, fill, h, percent, short, table } from "./dom.js";
import { canvasOf } from "./picture.js";

const COLOURS = 6;
const MAX_BOXES = 100;
const DEFAULT_THRESHOLD = 0.4;

// Exporters order and name the outputs as they like, so this goes by their shapes and values.
export function findDetections(tensors) {
  const boxes = tensors.find(({ shape }) => shape.length === 3 && shape[0] === 1 && shape[2] === 4);
  const lists = tensors.filter(({ shape }) => shape.join() === `1,${boxes?.shape[1]}`);
  if (lists.length !== 2) return null;
  const classes = lists.find(({ card }) => card.holds_classes) ??
    lists.find(({ values }) => values.every(Number.isInteger));
  if (!classes) return null;
  const scores = lists.find((list) => list !== classes);
  const count = tensors.find(({ shape }) => shape.join() === "1")?.values[0] ?? Infinity;
  const all = Array.from(scores.values, (score, i) => ({
    score,
    index: classes.values[i],
    label: classes.card.labels?.[classes.values[i]] || `class ${classes.values[i]}`,
    edges: [...boxes.values.subarray(4 * i, 4 * i + 4)],
  }));
  return all.filter((_, i) => i < count).sort((a, b) => b.score - a.score);
}

// `picture` is the `bitmap` and its `framing`. `choices` keeps the threshold between runs.
export function boxesView(detections, { bitmap, framing }, choices) {
  const inPixels = detections.some(({ edges }) => edges.some((edge) => edge > 3));
  const place = (edge, axis) => {
    const [size, share] = axis % 2 ? [framing.width, framing.across] : [framing.height, framing.down];
    return Math.min(Math.max(0.5 + ((inPixels ? edge / size : edge) - 0.5) * share, 0), 1);
  };
  const colour = ({ index }) => `colour${Math.abs(index) % COLOURS}`;
  const box = (detection) => {
    const [top, left, bottom, right] = detection.edges.map(place);
    const inset = [top, 1 - right, 1 - bottom, left].map(percent).join(" ");
    return h(`div.box.${colour(detection)}`, { style: { inset } },
      h("span", {}, `${detection.label} · ${detection.score.toFixed(2)}`));
  };
  const [overlay, list] = [h("div.overlay"), h("div.ranking.scroll")];
  const threshold = h("input", {
    type: "number", min: 0, max: 1, step: 0.05, value: choices.threshold ?? DEFAULT_THRESHOLD,
  });
  threshold.oninput = () => {
    choices.threshold = Number(threshold.value);
    const shown = detections.filter(({ score }) => score >= choices.threshold).slice(0, MAX_BOXES);
    fill(overlay, shown.map(box).reverse());
    fill(list, !shown.length ? h("p.muted", {}, "No box has such a score.")
      : table(["Class>", "Label", "Score>", ""], shown.map((detection) => [
        detection.index, detection.label, short(detection.score),
        h(`div.${colour(detection)}`, {}, bar(detection.score)),
      ])));
  };
  threshold.oninput();
  return h("div.output.detections", {},
    h("div.scene", {}, canvasOf("canvas", bitmap, 1024, "The picture"), overlay),
    list, h("div.settings", {}, field("Least score", threshold)));
}
