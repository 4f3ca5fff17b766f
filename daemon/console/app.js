// The list of models, uploads, and which model the page shows: the one after # in its address.

import { askForToken, call, token } from "./api.js";
import { attempt, byId, bytes, fill, h, onDrop, onFiles, panel } from "./dom.js";
import { ModelPage, title } from "./model.js";
import { isNpy, takesPictures } from "./tensor.js";

let entries = [];
let page = null;

// What the address asks for: a name, an id or the start of one. Names need no escaping.
const wanted = () => location.hash.slice(1) || (entries[0] && title(entries[0]));

function chosen() {
  const name = wanted();
  return entries.find(({ names }) => names.includes(name)) ??
    entries.find(({ id }) => name.length >= 12 && id.startsWith(name));
}

function showList() {
  const current = chosen();
  const focused = document.activeElement.hash;
  const links = entries.map((entry) =>
    h("a", { href: `#${entry.names[0] ?? entry.id}`, "aria-current": entry === current },
      h("span", {}, title(entry)), h("span.muted", {}, bytes(entry.size))));
  fill(byId("models"), links.map((link) => h("li", {}, link)));
  links.find((link) => link.hash === focused)?.focus();
}

async function showModel() {
  const entry = chosen();
  showList();
  document.title = entry ? `${entry.names.includes(wanted()) ? wanted() : title(entry)} · tosad` : "tosad";
  if (!entry) {
    page = null;
    const hint = "Drop a graph anywhere on this page to run it: TOSA in binary, text or MLIR, " +
      "TensorFlow Lite, ExecuTorch or VGF.";
    const heading = entries.length ? `No model is named ${wanted()}` : "No models yet";
    fill(byId("main"), panel("Models", h("h2", {}, heading), h("p.muted", {}, hint)));
    return;
  }
  if (page?.id !== entry.id) {
    const [model, card] = await Promise.all(
      ["", "/card"].map((part) => call("GET", `models/${entry.id}${part}`)));
    if (chosen() !== entry) return;
    page = new ModelPage(model, card, () => {
      history.replaceState(null, "", "#");
      return refresh();
    });
    fill(byId("main"), page.element);
  }
  page.show(entry, wanted());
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
  history.pushState(null, "", `#${free ? name : id}`);
}

const isCard = (file) => /(^|\.)card\.json$/.test(file.name);

// A card among the files is opened for the model that the page then shows.
async function upload(files) {
  const [status, error] = [byId("upload-status"), byId("upload-error")];
  error.textContent = "";
  for (const file of files.filter((file) => !isCard(file))) {
    status.textContent = `Compiling ${file.name}…`;
    await uploadOne(file).catch(({ message }) => error.append(`${file.name}: ${message}\n`));
  }
  status.textContent = HINT;
  await refresh();
  if (files.some(isCard) && !error.textContent) await page?.card.take(files.find(isCard));
}

// A picture or an array that misses an input's box is still meant for an input.
async function drop(files) {
  const [file] = files;
  const inputs = page?.inputs ?? [];
  const isPicture = file.type.startsWith("image/");
  const fit = isPicture && inputs.length > 1 ? inputs.filter(({ tensor }) => takesPictures(tensor)) : inputs;
  if (fit.length === 1 && (isPicture || (await isNpy(file)))) await fit[0].take(file);
  else await upload(files);
}

const HINT = byId("upload-status").textContent;
onFiles(byId("upload"), upload);
onDrop(document.documentElement, drop);
byId("change-token").hidden = !token();
byId("change-token").onclick = async () => (await askForToken("")) && refresh();
addEventListener("hashchange", refresh);
refresh();
