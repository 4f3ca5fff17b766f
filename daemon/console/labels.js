// Reads a file of labels: lines, perhaps numbered, or a JSON list or map.

import { readText } from "./dom.js";

const elsewhere = (file, problem) =>
  new Error(`${file.name} ${problem}. The command "tosad card --labels" reads more kinds of file.`);

// From [number, label] in any order. They count from 0, or from 1 if just the last is one too high.
function inOrder(file, pairs, classes) {
  const last = pairs.reduce((most, [number]) => Math.max(most, number), 0);
  const first = last === classes && pairs.every(([number]) => number > 0) ? 1 : 0;
  if (last - first >= (classes < 0 ? 100000 : classes))
    throw new Error(`${file.name} has a label for class ${last}, which the output lacks.`);
  if (new Set(pairs.map(([number]) => number)).size < pairs.length)
    throw new Error(`${file.name} gives two labels the same number.`);
  const labels = Array(last + 1 - first).fill("");
  for (const [number, label] of pairs) labels[number - first] = label;
  return labels;
}

// A list; Hugging Face's config.json; or a map from numbers to labels, or to Keras's [id, label].
function fromJson(file, text, classes) {
  let json;
  try {
    json = JSON.parse(text);
  } catch {
    throw elsewhere(file, "is not valid JSON");
  }
  const pairs = Object.entries(json.id2label ?? json)
    .map(([key, label]) => [Number(key), Array.isArray(label) ? label.at(-1) : label]);
  if (!pairs.every(([key, label]) => Number.isInteger(key) && key >= 0 && typeof label === "string"))
    throw elsewhere(file, "is not a list of labels, nor a map from numbers to labels");
  return inOrder(file, pairs, classes);
}

function fromLines(file, text, classes) {
  if (/\.[ct]sv$/i.test(file.name) && /[,;\t]/.test(text)) throw elsewhere(file, "has columns");
  const lines = text.trimEnd().split(/\r\n?|\n/).map((line) => line.trim());
  const numbered = lines.map((line) => /^(\d+)[:,\s]+(.+)/.exec(line));
  if (!numbered.every(Boolean)) return lines;
  return inOrder(file, numbered.map(([, number, label]) => [Number(number), label]), classes);
}

// `classes` is how many there must be, or -1 for any number.
export async function readLabels(file, classes) {
  const text = await readText(file);
  const labels = (/^\s*(\{|\[\s*["[])/.test(text) ? fromJson : fromLines)(file, text, classes);
  if (classes >= 0 && labels.length !== classes)
    throw new Error(`${file.name} has ${labels.length} labels, but there are ${classes} classes. ` +
      'If the values of the output are the numbers of classes, tick "Holds classes" first.');
  return labels;
}
