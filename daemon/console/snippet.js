// The call that the Run button makes, as code to paste. The token itself never appears in it.

import { token } from "./api.js";
import { h, panel, switcher } from "./dom.js";

const shell = (word) => (/^[\w@./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const python = JSON.stringify;

function curl({ example, run, files }) {
  const command = token() ? 'curl -sS -H "Authorization: Bearer $TOSAD_TOKEN"' : "curl -sS";
  if (!files)
    return `${command} ${shell(example)} |\n  ${command} --data-binary @- ${shell(run)}`;
  // In a form, curl gives these characters a meaning unless the file's name is in quotes.
  const path = (file) => (/[;,"]/.test(file) ? `"${file.replace(/["\\]/g, "\\$&")}"` : file);
  const body = files.length === 1
    ? [`--data-binary ${shell(`@${files[0].file}`)}`]
    : files.map(({ name, file }) => `-F ${shell(`${name}=@${path(file)}`)}`);
  return [command, ...body, shell(run)].join(" \\\n  ");
}

function requests({ example, run, files, ranked }) {
  const parts = files?.map(({ name, file }) => `${python(name)}: open(${python(file)}, "rb")`);
  return [
    !ranked && "import io",
    token() && "import os",
    !ranked && "import numpy as np",
    "import requests",
    "",
    "http = requests.Session()",
    token() && 'http.headers["Authorization"] = "Bearer " + os.environ["TOSAD_TOKEN"]',
    "reply = http.post(",
    `    ${python(run)},`,
    files ? `    files={${parts.join(", ")}},` : `    data=http.get(${python(example)}).content,`,
    !ranked && '    headers={"Accept": "application/x-npz"},',
    ")",
    "assert reply.ok, reply.text",
    !ranked && "outputs = dict(np.load(io.BytesIO(reply.content)))",
    ranked ? 'print(reply.json()["classes"])' : "print(outputs)",
  ].filter((line) => typeof line === "string").join("\n");
}

const WRITERS = { curl, Python: requests };

// `describe()` gives the URLs `example` and `run`, `files` unless all inputs are the example, and
// whether the answer is `ranked`.
export function snippetPanel(describe) {
  const code = h("pre.code", { tabIndex: 0 });
  const status = h("span.muted", { role: "status" });
  let language;
  const update = () => {
    code.textContent = WRITERS[language](describe());
    status.textContent = "";
  };
  // Browsers offer the clipboard only to loopback and HTTPS pages.
  const copy = async () => {
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => {});
    status.textContent = copied ? "Copied" : "Selected: press Ctrl+C";
  };
  const languages = switcher("Language", Object.keys(WRITERS), "curl", (chosen) => {
    language = chosen;
    update();
  });
  const element = panel("The same call from code",
    h("div.row.spread", {}, languages,
      h("div.row", {}, status, h("button", { onclick: copy }, "Copy"))),
    code);
  return { element, update };
}
