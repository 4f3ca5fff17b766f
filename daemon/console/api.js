// Calls the daemon, asking for a token when it wants one. Paths are relative, for proxies' sake.

import { byId } from "./dom.js";

export const token = () => sessionStorage.getItem("token");

let asking = null;

// Resolves to whether a token was given. Calls that overlap share one dialog.
export function askForToken(reason) {
  asking ??= new Promise((resolve) => {
    const dialog = byId("token-dialog");
    byId("change-token").hidden = false;
    byId("token-reason").textContent = reason;
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem("token", byId("token").value.trim());
      byId("token").value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return asking;
}

// An integer that a double would round becomes its digits, as a string.
function parse(text) {
  const exact = (_, value, context) =>
    Math.abs(value) > Number.MAX_SAFE_INTEGER && context?.source ? context.source : value;
  return JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);
}

// Resolves to the JSON answer, or rejects with the daemon's own sentence.
export async function call(method, path, body, signal) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  const reply = await fetch(path, { method, headers, body, signal }).catch(() => {
    throw new Error(signal?.aborted ? "Stopped." : "The daemon does not answer. Is it running?");
  });
  const isJson = reply.headers.get("Content-Type") === "application/json";
  const answer = isJson ? parse(await reply.text()) : {};
  if (reply.ok) return answer;
  const reason = answer.error ?? `The request failed with status ${reply.status}.`;
  const needsToken = reply.status === 401 || answer.code === "forbidden";
  if (needsToken && (await askForToken(reason))) return call(method, path, body, signal);
  throw new Error(reason);
}
