// Builds elements, and formats numbers for them. Strings only ever become text, never markup.

export const byId = (id) => document.getElementById(id);

// h("a.big", {href}, "text"). Keys with a dash, and role, are attributes; the rest are properties.
// Lists of children are flattened, and those that are false or absent are left out.
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key === "style") Object.assign(element.style, value);
    else if (key === "role" || key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) content.append(child);
  element.replaceChildren(content);
  return element;
}

export const errorBox = () => h("p.error", { role: "alert" });
export const field = (label, control) => h("label.field", {}, label, control);
export const panel = (title, ...children) => h("section.panel", {}, h("h3", {}, title), children);
export const select = (names) => h("select", {}, names.map((name) => h("option", {}, name)));
export const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
export const bar = (fraction) => h("div.bar", {}, h("div", { style: { width: percent(fraction) } }));

// Runs an action, and shows in `box` why it failed.
export async function attempt(box, action) {
  box.textContent = "";
  try {
    await action();
  } catch (error) {
    box.textContent = error.message;
  }
}

// A heading is "Text", or "Text>" for a column of numbers.
export function table(headings, rows) {
  const cell = (tag, i, content) =>
    h(headings[i].endsWith(">") ? `${tag}.number` : tag, {}, content);
  return h("table", {},
    h("thead", {}, h("tr", {}, headings.map((text, i) => cell("th", i, text.replace(">", ""))))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((value, i) => cell("td", i, value))))));
}

let groups = 0;

// One of several, as radio buttons so that the arrow keys work. It calls `choose` at once too.
export function switcher(label, names, initial, choose) {
  const name = `switcher${groups++}`;
  choose(initial);
  return h("div.switcher", { role: "radiogroup", "aria-label": label }, names.map((value) =>
    h("label", {},
      h("input.unseen", {
        type: "radio", name, value, checked: value === initial, onchange: () => choose(value),
      }),
      value)));
}

export function filePicker(label, accept, take) {
  const input = h("input.unseen", { type: "file", accept });
  onFiles(input, ([file]) => take(file));
  return h("label.button", {}, input, label);
}

// Empties the input each time, so that the same file can be chosen again.
export function onFiles(input, take) {
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) take(files);
  };
}

export function onDrop(element, take) {
  element.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    element.classList.add("dropping");
  };
  element.ondragleave = () => element.classList.remove("dropping");
  element.ondrop = (event) => {
    element.classList.remove("dropping");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    take([...event.dataTransfer.files]);
  };
}

export async function readText(file) {
  const data = new Uint8Array(await file.arrayBuffer());
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[data[0]];
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(data);
  } catch {
    throw new Error(`${file.name} is not text in UTF-8 or UTF-16.`);
  }
}

export function download(file) {
  const href = URL.createObjectURL(file);
  h("a", { href, download: file.name }).click();
  URL.revokeObjectURL(href);
}

export const short = (value) => (Number.isInteger(value) ? value : +value.toPrecision(4)).toString();
export const duration = (ms) =>
  ms < 1 ? `${+(ms * 1000).toPrecision(3)} µs` : `${+ms.toPrecision(3)} ms`;

export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${+(size / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB"][power]}`;
}
