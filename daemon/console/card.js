// A model's card, as a form or as JSON. The daemon checks it, keeps it, and applies it to runs.

import { call } from "./api.js";
import {
  attempt, download, errorBox, field, filePicker, fill, h, onDrop, panel, readText, select, switcher,
} from "./dom.js";
import { readLabels } from "./labels.js";
import { classCount, isQuantized, takesPictures, typeText } from "./tensor.js";

const MAX_FORM_TENSORS = 16; // a model with more starts as JSON

// Each is [mean, std], for pixels from 0 to 1.
const PRESETS = {
  ImageNet: [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]],
  "0 to 1": [[0], [1]],
  "-1 to 1": [[0.5], [0.5]],
  "0 to 255": [[0], [0.003921569]],
  "-128 to 127": [[0.5019608], [0.003921569]],
};
const FILTERS = ["bilinear", "bicubic", "lanczos", "hamming", "box", "nearest"];

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

// Tensors may have any name, such as "__proto__", so these objects inherit nothing.
const revive = (_, value) => (isObject(value) ? Object.assign(Object.create(null), value) : value);
const copy = (card) => JSON.parse(JSON.stringify(card), revive);

// What the card says of one tensor, where `section` is "inputs" or "outputs".
export const entryOf = (card, section, name) =>
  (card[section] && Object.hasOwn(card[section], name) && card[section][name]) || {};

// Indented, but with each list on one line.
const text = (card) => JSON.stringify(card, null, 2)
  .replace(/\[\n[^]*?\n *\]/g, (list) => list.replace(/,\n */g, ", ").replace(/\n */g, ""));

// A saved card lies over what the graph's file carries, so a key that is gone must be null in it.
function withNulls(card, model) {
  const cover = (value, blanks) => {
    if (!isObject(value)) return value;
    const covered = Object.entries(blanks).map(([key, inner]) =>
      [key, Object.hasOwn(value, key) ? cover(value[key], inner) : null]);
    return { ...value, ...Object.fromEntries(covered) };
  };
  const keys = (...names) => Object.fromEntries(names.map((name) => [name, {}]));
  const each = (tensors, blanks) => Object.fromEntries(tensors.map(({ name }) => [name, blanks]));
  const picture = keys("layout", "channels", "resize", "filter", "mean", "std");
  return cover(card, {
    inputs: each(model.inputs, { ...keys("scale", "zero_point"), picture }),
    outputs: each(model.outputs, keys("scale", "zero_point", "softmax", "holds_classes", "labels")),
    state: each(model.inputs, {}),
  });
}

// What is no number stays text, for the daemon to name.
const number = (word) => (Number.isFinite(Number(word)) ? Number(word) : word);
const numbers = (words) => words.replace(/^\[|\]$/g, "").trim().split(/,?\s+|,/).map(number);

export class CardEditor {
  #draft;
  #view;
  #body = h("div.stack");
  #json = h("textarea", { rows: 14, spellcheck: false, "aria-label": "The card as JSON" });
  #status = h("span.muted", { role: "status" });
  #error = errorBox();

  // `saved` is the card that runs use. `changed()` follows each change to it.
  constructor(model, card, changed) {
    Object.assign(this, { model, changed, saved: card, unsaved: false });
    this.#draft = copy(card);
    this.#json.oninput = () => this.#touch();
    const many = model.inputs.length + model.outputs.length > MAX_FORM_TENSORS;
    const views = switcher("View of the card", ["Form", "JSON"], many ? "JSON" : "Form", (view) =>
      attempt(this.#error, () => this.#show(view)));
    const button = (label, action) =>
      h("button", { type: "button", onclick: () => attempt(this.#error, action) }, label);
    const onsubmit = (event) => {
      event.preventDefault();
      attempt(this.#error, () => this.#save());
    };
    this.element = panel("Card", h("form.stack.editor", { onsubmit },
      h("div.row.spread", {},
        h("span.muted", {}, "Scales, pictures, labels and state, for every client."), views),
      this.#body,
      h("div.row", {}, h("button", {}, "Save card"), button("Reset", () => this.#reset()),
        button("Download", () => this.#download()), this.#status),
      this.#error));
    onDrop(this.element, ([file]) => this.take(file));
  }

  // Opens a card's file, to be looked over and saved.
  take(file) {
    return attempt(this.#error, async () => {
      this.#draft = this.#parse(await readText(file));
      this.#render();
      this.#touch();
    });
  }

  #parse(json) {
    let card;
    try {
      card = JSON.parse(json, revive);
    } catch ({ message }) {
      throw new Error(`The card is not JSON: ${message}`);
    }
    if (!isObject(card)) throw new Error("A card is a JSON object.");
    return card;
  }

  #current() {
    return this.#view === "JSON" ? (this.#draft = this.#parse(this.#json.value)) : this.#draft;
  }

  #show(view) {
    this.#current();
    this.#view = view;
    this.#render();
  }

  #render() {
    const { inputs, outputs } = this.model;
    this.#json.value = text(this.#draft);
    fill(this.#body, this.#view === "JSON" ? this.#json : [
      inputs.map((tensor) => this.#group(tensor, this.#inputFields(tensor))),
      outputs.map((tensor) => this.#group(tensor, this.#outputFields(tensor))),
    ]);
  }

  #touch() {
    this.unsaved = true;
    this.#status.textContent = "Not saved: runs use the saved card";
  }

  async #adopt(status) {
    this.saved = await call("GET", `models/${this.model.id}/card`);
    this.unsaved = false;
    this.#draft = copy(this.saved);
    this.#render();
    this.#status.textContent = status;
    this.changed();
  }

  async #save() {
    const body = JSON.stringify(withNulls(this.#current(), this.model));
    await call("PUT", `models/${this.model.id}/card`, body);
    await this.#adopt("Saved");
  }

  async #reset() {
    if (!confirm("Remove the saved card, and keep only what the model's files say?")) return;
    await call("DELETE", `models/${this.model.id}/card`);
    await this.#adopt("Reset");
  }

  #download() {
    download(new File([`${text(this.#current())}\n`], `${this.stem}.card.json`));
  }

  // The form. A path is the keys that lead to a value in the card.

  #get(path) {
    return path.reduce((object, key) => object?.[key], this.#draft);
  }

  #set(path, value) {
    const last = path.slice(0, -1).reduce((object, key) =>
      (isObject(object[key]) ? object[key] : (object[key] = Object.create(null))), this.#draft);
    if (value === undefined) delete last[path.at(-1)];
    else last[path.at(-1)] = value;
    this.#touch();
  }

  #text(label, path, read, placeholder = "") {
    const value = [this.#get(path) ?? []].flat().join(", ");
    const input = h("input", { value, placeholder, size: read === numbers ? 16 : 7, spellcheck: false });
    input.oninput = () => this.#set(path, input.value.trim() ? read(input.value.trim()) : undefined);
    return field(label, input);
  }

  // The first choice stands for leaving the key out.
  #choice(label, path, choices) {
    const control = select(choices);
    control.selectedIndex = Math.max(choices.lastIndexOf(this.#get(path)), 0);
    control.onchange = () =>
      this.#set(path, control.selectedIndex ? choices[control.selectedIndex] : undefined);
    return field(label, control);
  }

  #flag(label, path) {
    const box = h("input", { type: "checkbox", checked: this.#get(path) === true });
    box.onchange = () => this.#set(path, box.checked || undefined);
    return h("label.row", {}, box, label);
  }

  #group(tensor, fields) {
    return fields.flat().some(Boolean) && h("div.entry", { role: "group", "aria-label": tensor.name },
      h("h4", {}, tensor.name, " ", h("span.type", {}, typeText(tensor))),
      h("div.settings", {}, fields));
  }

  #scaleFields(tensor, path) {
    return isQuantized(tensor.dtype) && [
      this.#text("Scale", [...path, "scale"], number),
      this.#text("Zero point", [...path, "zero_point"], number, "0"),
    ];
  }

  #pictureFields(path) {
    const [mean, std] = ["mean", "std"].map((key) => this.#text(
      key === "mean" ? "Mean" : "Std", [...path, key], numbers));
    const inputs = [mean, std].map((label) => label.lastChild);
    const preset = select(["", ...Object.keys(PRESETS)]);
    const recognise = () => (preset.value = Object.keys(PRESETS).find((name) =>
      PRESETS[name].every((values, i) => values.join(", ") === inputs[i].value)) ?? "");
    preset.onchange = () => inputs.forEach((input, i) => {
      input.value = PRESETS[preset.value]?.[i].join(", ") ?? "";
      input.oninput();
    });
    mean.oninput = std.oninput = recognise;
    recognise();
    return [
      this.#choice("Layout", [...path, "layout"], ["by shape", "NHWC", "NCHW"]),
      this.#choice("Channels", [...path, "channels"], ["RGB", "BGR"]),
      this.#text("Shorter side", [...path, "resize"], number, "stretch"),
      this.#choice("Filter", [...path, "filter"], FILTERS),
      field("Scaling", preset), mean, std,
    ];
  }

  #inputFields(tensor) {
    const path = ["inputs", tensor.name];
    const fits = ({ dtype, shape }) => dtype === tensor.dtype && shape.length === tensor.shape.length &&
      shape.every((size, axis) => size < 0 || tensor.shape[axis] < 0 || size === tensor.shape[axis]);
    const sources = this.model.outputs.filter(fits).map(({ name }) => name);
    return [
      this.#scaleFields(tensor, path),
      takesPictures(tensor) && this.#pictureFields([...path, "picture"]),
      sources.length > 0 && this.#choice("State from", ["state", tensor.name], ["none", ...sources]),
    ];
  }

  #labelsField(tensor, path) {
    const summary = h("span.muted");
    const remove = h("button.plain", { type: "button", onclick: () => use(undefined) }, "Remove");
    const show = () => {
      const labels = this.#get([...path, "labels"]);
      remove.hidden = !labels;
      summary.textContent = !Array.isArray(labels) ? "No labels"
        : `${labels.length} labels: ${labels.slice(0, 3).join(", ")}${labels.length > 3 ? ", …" : ""}`;
    };
    const use = (labels) => {
      this.#set([...path, "labels"], labels);
      show();
    };
    const take = (file) => attempt(this.#error, async () => {
      const indexed = this.#get([...path, "holds_classes"]);
      use(await readLabels(file, indexed ? -1 : classCount(tensor.shape)));
    });
    show();
    const row = h("div.row.labels", {}, filePicker("Choose a labels file", "", take), summary, remove);
    onDrop(row, ([file]) => take(file));
    return row;
  }

  #outputFields(tensor) {
    const path = ["outputs", tensor.name];
    return [
      this.#scaleFields(tensor, path),
      this.#flag("Softmax", [...path, "softmax"]),
      this.#flag("Holds classes", [...path, "holds_classes"]),
      this.#labelsField(tensor, path),
    ];
  }
}
