// A chart of where a run's time goes: the plan's steps in order, and their sums by operator.

import { bar, duration, fill, h, percent, table } from "./dom.js";

const COLOURS = 6; // of style.css, whose last is shared by all that remain
const MAX_STEPS = 500;

export const totalMs = (steps) => steps.reduce((sum, step) => sum + step.ms, 0);

function slowestSteps(steps) {
  const rate = ({ macs, ms }) => (macs && ms ? (macs / ms / 1e6).toFixed(1) : "");
  const slowest = steps.toSorted((a, b) => b.ms - a.ms).slice(0, MAX_STEPS);
  return table(["Tensor", "Operators", "Kernel", "GMAC/s>", "Time>"], slowest.map((step) =>
    [step.output, step.operators, step.kernel, rate(step), duration(step.ms)]));
}

export function profileView(steps) {
  if (!steps.length) return h("p.muted", {}, "The plan has no steps.");
  const share = (ms) => ms / (totalMs(kinds) || 1);
  const kinds = [...Map.groupBy(steps, (step) => step.operators)]
    .map(([name, members]) => ({ name, count: members.length, ms: totalMs(members) }))
    .sort((a, b) => b.ms - a.ms);
  const colours = new Map(kinds.map(({ name }, i) => [name, `colour${Math.min(i, COLOURS - 1)}`]));
  const timeline = steps.map(({ operators, output, ms }) => h(`div.${colours.get(operators)}`, {
    title: `${operators} → ${output}: ${duration(ms)}`,
    style: { flexGrow: 1000 * share(ms) },
  }));
  const rows = kinds.map(({ name, count, ms }) => [
    name.replaceAll("+", " + "), count, duration(ms), percent(share(ms)),
    h(`div.${colours.get(name)}`, {}, bar(share(ms))),
  ]);
  const list = h("div.scroll", { tabIndex: 0 });
  return [
    h("div.timeline", { role: "img", "aria-label": "The steps in order of execution" }, timeline),
    table(["Operators", "Steps>", "Time>", "Share>", ""], rows),
    h("details", { ontoggle: () => fill(list, slowestSteps(steps)) },
      h("summary", {}, "Steps, slowest first"), list),
  ];
}
