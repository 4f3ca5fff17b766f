// The list of models, uploads, and which model the page shows: the one after # in its address.

import { askForToken, call, token } from "./api.js";
import { attempt, byId, bytes, card, fill, h, onDrop, onFiles } from "./dom.js";
import { ModelPage, title } from "./model.js";
import { isNpy } from "./tensor.js";

let entries = [];
let page = null;

function chosen() {
  const wanted = location.hash.slice(1);
  return entries.find(({ id, names }) => id === wanted || names.includes(wanted)) ?? entries[0];
}

function showList() {
  const current = chosen();
  const focused = document.activeElement.hash;
  const links = entries.map((entry) =>
    h("a", { href: `#${entry.id}`, "aria-current": entry === current },
      h("span", {}, title(entry)), h("span.muted", {}, bytes(entry.size))));
  fill(byId("models"), links.map((link) => h("li", {}, link)));
  links.find((link) => link.hash === focused)?.focus();
}

async function showModel() {
  const entry = chosen();
  showList();
  document.title = entry ? `${title(entry)} · tosad` : "tosad";
  if (!entry) {
    page = null;
    const hint = "Drop a TOSA graph anywhere on this page, in binary or text form, to run it.";
    fill(byId("main"), card("No models yet", h("p.muted", {}, hint)));
    return;
  }
  if (page?.id !== entry.id) {
    const model = await call("GET", `models/${entry.id}`);
    if (chosen() !== entry) return;
    page = new ModelPage(entry, model, refresh);
    fill(byId("main"), page.element);
  }
  page.show(entry);
}

function refresh() {
  return attempt(byId("list-error"), async () => {
    const models = await call("GET", "models");
    entries = models.sort((a, b) =>
      !a.names.length - !b.names.length || title(a).localeCompare(title(b)));
    await showModel();
  });
}

// A graph is named after its file, unless that would take the name from another model.
async function uploadOne(file) {
  const models = await call("GET", "models");
  const name = file.name.replace(/\.\w+$/, "").replace(/[^\w.-]+/g, "_").slice(0, 100);
  const usable = /^[a-z0-9]/i.test(name) && !/^[0-9a-f]{12,}$/i.test(name);
  const free = usable && !models.some(({ names }) => names.includes(name));
  const body = file.slice(0, file.size, "application/octet-stream");
  const { id } = await call("POST", free ? `models?name=${name}` : "models", body);
  history.pushState(null, "", `#${id}`);
}

async function upload(files) {
  const [status, error] = [byId("upload-status"), byId("upload-error")];
  error.textContent = "";
  for (const file of files) {
    status.textContent = `Compiling ${file.name}…`;
    await uploadOne(file).catch(({ message }) => error.append(`${file.name}: ${message}\n`));
  }
  status.textContent = HINT;
  await refresh();
}

// A picture or an array that misses an input's box is still meant for an input.
async function drop(files) {
  const [file] = files;
  if (page?.inputs.length === 1 && (file.type.startsWith("image/") || (await isNpy(file))))
    await page.inputs[0].take(file);
  else await upload(files);
}

const HINT = byId("upload-status").textContent;
onFiles(byId("upload"), upload);
onDrop(document.documentElement, drop);
byId("change-token").hidden = !token();
byId("change-token").onclick = async () => (await askForToken("")) && refresh();
addEventListener("hashchange", refresh);
refresh();
