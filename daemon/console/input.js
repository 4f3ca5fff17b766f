// One input of a model, and where its values come from: the example, a .npy file or a picture.

import { attempt, bytes, download, errorBox, filePicker, fill, h, onDrop } from "./dom.js";
import { canvasOf, openPicture } from "./picture.js";
import { isNpy, npyFile, npyName, takesPictures, typeText } from "./tensor.js";

const EXAMPLE = "The example: small values of the right type and shape.";

export class Input {
  file = null; // the file to send; null for the example
  bitmap = null; // of a picture
  #source = h("div.source");

  // `example()` resolves to the example's tensors by name. `changed()` follows each new choice.
  constructor(tensor, example, changed) {
    Object.assign(this, { tensor, example, changed, error: errorBox() });
    const [label, accept] = takesPictures(tensor)
      ? ["Choose a picture or .npy", ".npy,image/*"]
      : ["Choose a .npy file", ".npy"];
    const save = () => attempt(this.error, async () => download(await this.body()));
    this.element = h("div.input", { role: "group", "aria-label": tensor.name },
      h("div.row.spread", {},
        h("h4", {}, tensor.name, " ", h("span.type", {}, typeText(tensor))),
        h("div.row", {},
          filePicker(label, accept, (file) => this.take(file)),
          h("button", { type: "button", onclick: () => this.#use({}) }, "Example"),
          h("button", { type: "button", onclick: save }, "Save"))),
      this.#source, this.error);
    onDrop(this.element, ([file]) => this.take(file));
    this.#show();
  }

  get fileName() {
    return this.file?.name ?? npyName(this.tensor.name);
  }

  take(file) {
    return attempt(this.error, async () =>
      this.#use((await isNpy(file)) ? { file } : await openPicture(file)));
  }

  // Resolves to the file to send.
  async body() {
    return this.file ?? npyFile(this.tensor.name, (await this.example())[this.tensor.name]);
  }

  #use({ file = null, bitmap = null }) {
    Object.assign(this, { file, bitmap });
    this.error.textContent = "";
    this.#show();
    this.changed();
  }

  #show() {
    const { file, bitmap } = this;
    const facts = file && [file.name, bytes(file.size), bitmap && `${bitmap.width} × ${bitmap.height}`];
    fill(this.#source, bitmap && canvasOf("canvas.preview", bitmap, 208, "The picture"),
      h("p.muted", {}, facts?.filter(Boolean).join(", ") ?? EXAMPLE));
  }
}
