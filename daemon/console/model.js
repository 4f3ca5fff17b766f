// The page of one model: its names and signature, its inputs, and the results of a run.

import { call } from "./api.js";
import { attempt, bytes, card, duration, errorBox, field, fill, h, table } from "./dom.js";
import { Input } from "./input.js";
import { outputView } from "./output.js";
import { profileView, totalMs } from "./profile.js";
import { snippetCard } from "./snippet.js";
import { shapeText } from "./tensor.js";

const MAX_OUTPUTS = 100;

export const title = (entry) => entry.names[0] ?? entry.id.slice(0, 12);

function signatureCard(model) {
  const rows = (role, tensors) =>
    tensors.map(({ name, dtype, shape }) => [role, h("code", {}, name), dtype, shapeText(shape)]);
  return card("Signature", h("div.signature", {}, table(["", "Tensor", "Type", "Shape"],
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
  #running = null;

  // `entry` is the model's row in the list, and `refresh()` reads that list again.
  constructor(entry, model, refresh) {
    Object.assign(this, { entry, model, refresh, id: model.id });
    let example;
    const readExample = async () =>
      (example ??= await call("GET", `models/${this.id}/example`)).inputs;
    this.inputs = model.inputs.map((tensor) =>
      new Input(tensor, readExample, () => this.snippet.update()));
    this.snippet = snippetCard(() => this.#describeCall());
    this.element = h("div.stack", {}, this.#heading,
      h("div.columns", {},
        h("div.stack", {}, signatureCard(model), this.#runCard()),
        fill(this.#results, card("Result", h("p.muted", {}, "Run the model to see its outputs."))),
        this.snippet.element));
  }

  show(entry) {
    this.entry = entry;
    const error = errorBox();
    const remove = () => attempt(error, async () => {
      if (!confirm(`Delete ${title(entry)} from the daemon?`)) return;
      await call("DELETE", `models/${encodeURIComponent(entry.names[0] ?? this.id)}`);
      await this.refresh();
    });
    const facts = [`TOSA ${this.model.tosa_version}`, bytes(entry.size)];
    if (entry.names.length > 1) facts.push(`also named ${entry.names.slice(1).join(", ")}`);
    fill(this.#heading,
      h("div.row.spread", {}, h("h2", {}, title(entry)),
        !entry.fixed && h("button.danger", { onclick: remove }, "Delete")),
      h("p.muted", {}, facts.join(" · "), " · ", h("code", {}, this.id)), error);
    this.snippet.update();
  }

  #runCard() {
    const onsubmit = (event) => {
      event.preventDefault();
      if (!this.#running) attempt(this.#error, () => this.#run());
      else if (this.#button.textContent === "Stop") this.#running.abort();
    };
    return card("Inputs", h("form.stack", { onsubmit },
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
    const base = new URL(`models/${encodeURIComponent(title(this.entry))}`, location.href);
    const files = this.inputs.map((input) => ({ name: input.tensor.name, file: input.fileName }));
    return {
      example: `${base}/example`,
      run: `${base}/run${this.#query()}`,
      files: this.inputs.some((input) => input.file) ? files : null,
    };
  }

  // Resolves to null if an input has a fault, which it then shows itself.
  async #body() {
    if (!this.inputs.length) return '{"inputs": []}';
    const form = new FormData();
    for (const input of this.inputs)
      await attempt(input.error, async () => form.append(input.tensor.name, await input.npy()));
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
      if (body) outcome = this.#present(await call("POST", path, body, this.#running.signal));
    } catch (error) {
      const blamed = this.inputs.find(({ tensor }) => error.message.includes(`input "${tensor.name}"`));
      (blamed?.error ?? this.#error).textContent = error.message;
    }
    clearTimeout(offerStop);
    this.#running = null;
    this.#button.textContent = "Run";
    this.#status.textContent = outcome;
  }

  #present({ outputs, profile }) {
    const names = Object.keys(outputs);
    const views = names.slice(0, MAX_OUTPUTS).map((name) => {
      if (!this.#choices.has(name)) this.#choices.set(name, {});
      return outputView(name, outputs[name], this.#choices.get(name));
    });
    const rest = names.length - views.length;
    fill(this.#results,
      card("Result", views, rest > 0 && h("p.muted", {}, `And ${rest} more: ask for them by name.`)),
      card("Where the time goes", profileView(profile)));
    this.#results.classList.remove("stale");
    return `Computed in ${duration(totalMs(profile))}`;
  }
}
