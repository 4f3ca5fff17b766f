// The page of one model: its names, signature and card, its inputs, and the results of a run.

import { call } from "./api.js";
import { boxesView, findDetections } from "./boxes.js";
import { CardEditor, entryOf } from "./card.js";
import { attempt, bytes, duration, errorBox, field, fill, h, panel, table } from "./dom.js";
import { Input } from "./input.js";
import { outputView, withCard } from "./output.js";
import { framing } from "./picture.js";
import { profileView, totalMs } from "./profile.js";
import { snippetPanel } from "./snippet.js";
import { shapeText } from "./tensor.js";

const MAX_OUTPUTS = 100;
const FORMATS = { tflite: "TensorFlow Lite", pte: "ExecuTorch", vgf: "VGF", mlir: "TOSA in MLIR" };

export const title = (entry) => entry.names[0] ?? entry.id.slice(0, 12);

function signaturePanel(model) {
  const rows = (role, tensors) =>
    tensors.map(({ name, dtype, shape }) => [role, h("code", {}, name), dtype, shapeText(shape)]);
  return panel("Signature", h("div.signature", {}, table(["", "Tensor", "Type", "Shape"],
    [...rows("Input", model.inputs), ...rows("Output", model.outputs)])));
}

export class ModelPage {
  #heading = h("div.heading");
  #results = h("div.stack.results");
  #outputs = h("input", { name: "outputs", placeholder: "The graph's outputs", spellcheck: false });
  #strict = h("input", { type: "checkbox" });
  #button = h("button.primary", {}, "Run");
  #status = h("span.muted", { role: "status" });
  #error = errorBox();
  #choices = new Map();
  #boxChoices = {};
  #running = null;
  #last = null; // the last run's answer, and its picture

  // `deleted()` follows the model's deletion. Call `show` next.
  constructor(model, card, deleted) {
    Object.assign(this, { model, deleted, id: model.id, name: model.id });
    this.card = new CardEditor(model, card, () => {
      this.snippet.update();
      if (this.#last) this.#present();
    });
    let example;
    const readExample = async () =>
      (example ??= await call("GET", `models/${this.id}/example`)).inputs;
    this.inputs = model.inputs.map((tensor) =>
      new Input(tensor, readExample, () => this.snippet.update()));
    this.snippet = snippetPanel(() => this.#describeCall());
    this.element = h("div.stack", {}, this.#heading,
      h("div.columns", {},
        this.#runPanel(),
        h("div.stack.answers", {},
          fill(this.#results, panel("Result", h("p.muted", {}, "Run the model to see its outputs."))),
          this.snippet.element),
        h("div.stack", {}, this.card.element, signaturePanel(model))));
  }

  // `entry` is the model's row in the list, and `name` the name or id that was asked for.
  show(entry, name) {
    const heading = entry.names.includes(name) ? name : title(entry);
    const others = entry.names.filter((other) => other !== heading);
    this.name = name;
    this.card.stem = heading;
    const error = errorBox();
    const remove = () => attempt(error, async () => {
      if (!confirm(`Delete ${heading} from the daemon?`)) return;
      await call("DELETE", `models/${encodeURIComponent(entry.names.length ? heading : this.id)}`);
      await this.deleted();
    });
    const facts = [`TOSA ${this.model.tosa_version}`, bytes(entry.size)];
    if (FORMATS[this.model.format]) facts[0] = FORMATS[this.model.format];
    if (others.length) facts.push(`also named ${others.join(", ")}`);
    fill(this.#heading,
      h("div.row.spread", {}, h("h2", {}, heading),
        !entry.fixed && h("button.danger", { onclick: remove }, "Delete")),
      h("p.muted", {}, facts.join(" · "), " · ", h("code", {}, this.id)), error);
    this.snippet.update();
  }

  #runPanel() {
    const onsubmit = (event) => {
      event.preventDefault();
      if (!this.#running) attempt(this.#error, () => this.#run());
      else if (this.#button.textContent === "Stop") this.#running.abort();
    };
    return panel("Inputs", h("form.stack.run", { onsubmit },
      this.inputs.map((input) => input.element),
      h("details", { oninput: () => this.snippet.update() }, h("summary", {}, "Options"),
        h("div.stack", {},
          field("Tensors to return, between commas, or * for all", this.#outputs),
          h("label.row", {}, this.#strict, "Strict: fail wherever TOSA defines no result"))),
      h("div.row", {}, this.#button, this.#status), this.#error));
  }

  #query(extra = {}) {
    const query = new URLSearchParams(extra);
    const outputs = this.#outputs.value.split(",").map((name) => name.trim()).filter(Boolean);
    if (outputs.length) query.set("outputs", outputs.join(","));
    if (this.#strict.checked) query.set("strict", "1");
    return query.size ? `?${query}` : "";
  }

  #describeCall() {
    const base = new URL(`models/${encodeURIComponent(this.name)}`, location.href);
    const files = this.inputs.map((input) => ({ name: input.tensor.name, file: input.fileName }));
    const labelled = Object.values(this.card.saved.outputs ?? {})
      .filter((output) => output.labels && !output.holds_classes);
    const ranked = labelled.length === 1 && !this.#outputs.value.trim();
    return {
      ranked,
      example: `${base}/example`,
      run: `${base}/run${this.#query(ranked ? { top: 5 } : {})}`,
      files: this.inputs.some((input) => input.file) ? files : null,
    };
  }

  // Resolves to null if an input has a fault, which it then shows itself.
  async #body() {
    if (!this.inputs.length) return '{"inputs": []}';
    const form = new FormData();
    for (const input of this.inputs)
      await attempt(input.error, async () => form.append(input.tensor.name, await input.body()));
    return this.inputs.some((input) => input.error.textContent) ? null : form;
  }

  async #run() {
    this.#running = new AbortController();
    const offerStop = setTimeout(() => (this.#button.textContent = "Stop"), 300);
    this.#status.textContent = "Running…";
    this.#results.classList.add("stale");
    let outcome = "";
    try {
      const body = await this.#body();
      const path = `models/${this.id}/run${this.#query({ profile: 1 })}`;
      const picture = this.#picture();
      if (body) {
        this.#last = { ...(await call("POST", path, body, this.#running.signal)), picture };
        this.#present();
        this.#results.classList.remove("stale");
        outcome = `Computed in ${duration(totalMs(this.#last.profile))}`;
      }
    } catch (error) {
      const blamed = this.inputs.find(({ tensor }) => error.message.includes(`input "${tensor.name}"`));
      (blamed?.error ?? this.#error).textContent = error.message +
        (this.card.unsaved && error.message.includes("card") ? "\nSave the card first." : "");
    }
    clearTimeout(offerStop);
    this.#running = null;
    this.#button.textContent = "Run";
    this.#status.textContent = outcome;
  }

  // The first picture among the inputs, and how the card frames it.
  #picture() {
    const input = this.inputs.find(({ bitmap }) => bitmap);
    if (!input) return null;
    const { picture } = entryOf(this.card.saved, "inputs", input.tensor.name);
    return { bitmap: input.bitmap, framing: framing(input.bitmap, input.tensor, picture) };
  }

  #present() {
    const { outputs, profile, picture } = this.#last;
    const names = Object.keys(outputs);
    const tensors = names.slice(0, MAX_OUTPUTS).map((name) =>
      withCard(name, outputs[name], entryOf(this.card.saved, "outputs", name)));
    const views = tensors.map((tensor) => {
      if (!this.#choices.has(tensor.name)) this.#choices.set(tensor.name, {});
      return outputView(tensor, this.#choices.get(tensor.name));
    });
    const detections = picture && findDetections(tensors);
    const rest = names.length - views.length;
    fill(this.#results,
      panel("Result",
        !detections ? views : [
          boxesView(detections, picture, this.#boxChoices),
          h("details", {}, h("summary", {}, "Tensors"), h("div.stack", {}, views)),
        ],
        rest > 0 && h("p.muted", {}, `And ${rest} more: ask for them by name.`)),
      panel("Where the time goes", profileView(profile)));
  }
}
