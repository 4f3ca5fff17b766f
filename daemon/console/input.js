// One input of a model, and where its values come from: the example, a .npy file or a picture.

import { attempt, bytes, errorBox, filePicker, fill, h, onDrop } from "./dom.js";
import { Picture, pictureLayouts } from "./picture.js";
import { isNpy, npyFile, npyName, typeText } from "./tensor.js";

const EXAMPLE = "The example: small values of the right type and shape.";

export class Input {
  file = null; // the .npy file to send; null for the example
  #picture = null;
  #source = h("div");

  // `example()` resolves to the example's tensors by name. `changed()` follows each new choice.
  constructor(tensor, example, changed) {
    Object.assign(this, { tensor, example, changed, error: errorBox() });
    this.takesPictures = pictureLayouts(tensor).length > 0;
    const [label, accept] = this.takesPictures
      ? ["Choose a picture or .npy", ".npy,image/*"]
      : ["Choose a .npy file", ".npy"];
    this.element = h("div.input", { role: "group", "aria-label": tensor.name },
      h("div.row.spread", {},
        h("h4", {}, tensor.name, " ", h("span.type", {}, typeText(tensor))),
        h("div.row", {},
          filePicker(label, accept, (file) => this.take(file)),
          h("button", { type: "button", onclick: () => this.#useExample() }, "Example"),
          h("button", { type: "button", onclick: () => this.#save() }, "Save .npy"))),
      this.#source, this.error);
    onDrop(this.element, ([file]) => this.take(file));
    this.#show(EXAMPLE);
  }

  get fileName() {
    return this.file?.name ?? npyName(this.tensor.name);
  }

  take(file) {
    return attempt(this.error, async () => {
      this.#picture = (await isNpy(file)) ? null : await this.#open(file);
      this.file = file;
      this.#show(`${file.name}, ${bytes(file.size)}`);
      this.#convert();
      this.changed();
    });
  }

  // Resolves to the file to send. It rejects while a picture's settings are wrong.
  async npy() {
    this.#convert();
    return this.file ?? npyFile(this.tensor.name, (await this.example())[this.tensor.name]);
  }

  async #open(file) {
    const bitmap = await createImageBitmap(file).catch(() => {
      throw new Error(`${file.name} is neither a .npy file nor a picture that this browser reads.`);
    });
    if (!this.takesPictures)
      throw new Error(`${typeText(this.tensor)} is not the shape of a picture. Use a .npy file.`);
    const picture = new Picture(this.tensor, bitmap);
    picture.element.onchange = () => attempt(this.error, () => this.#convert());
    return picture;
  }

  #convert() {
    if (this.#picture) this.file = npyFile(this.tensor.name, this.#picture.tensor());
  }

  #show(text) {
    fill(this.#source, h("p.muted", {}, text), this.#picture?.element);
  }

  #useExample() {
    this.file = this.#picture = null;
    this.error.textContent = "";
    this.#show(EXAMPLE);
    this.changed();
  }

  #save() {
    return attempt(this.error, async () => {
      const file = await this.npy();
      const href = URL.createObjectURL(file);
      h("a", { href, download: file.name }).click();
      URL.revokeObjectURL(href);
    });
  }
}
