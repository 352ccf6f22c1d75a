// Asking the server. Every failure becomes an Error whose message a person can act on.

import { $ } from "./elements.js";

const UNREACHABLE = "The server does not answer. Check that harpynet serve is still running.";

export const token = () => $("token").value.trim();

/** Resolves to the answer's JSON. With `fields`, it posts them. */
export async function ask(path, fields, signal) {
  return JSON.parse((await send(path, fields, signal)).responseText);
}

/**
 * Resolves to a recording's result and the notices. Meanwhile `onSent` is told the share of the
 * file that has gone, and `onEvent` each event. Aborting hangs up, which stops the server's work.
 */
export async function upload(fields, signal, onSent, onEvent) {
  let nRead = 0;
  let last = {};
  const read = ({ target: { responseText, status } }) => {
    const end = responseText.lastIndexOf("\n\n");
    if (status !== 200 || end < nRead) return;
    for (const line of responseText.slice(nRead, end).split("\n\n")) {
      onEvent((last = JSON.parse(line.slice("data: ".length))));
    }
    nRead = end + 2;
  };
  const request = await send("v1/recognize", { ...fields, stream: true }, signal, (request) => {
    request.upload.onprogress = ({ loaded, total }) => onSent(loaded / total);
    request.onprogress = read;
  });
  read({ target: request });
  if (!last.result) throw new Error(last.error?.message ?? UNREACHABLE);
  const notices = JSON.parse(request.getResponseHeader("Harpynet-Notices") ?? "[]");
  return { result: last.result, notices };
}

// `fetch` cannot tell how far an upload has come.
function send(path, fields, signal, prepare) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    if (/[^ -~]/.test(token())) throw new Error("The token has a character that no token has.");
    const request = new XMLHttpRequest();
    request.open(fields ? "POST" : "GET", path);
    if (token()) request.setRequestHeader("Authorization", `Bearer ${token()}`);
    prepare?.(request);
    signal?.addEventListener("abort", () => request.abort());
    request.onabort = () => reject(signal?.reason ?? new Error(UNREACHABLE));
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.onload = () => (request.status === 200 ? resolve(request) : reject(refusal(request)));
    request.send(fields && formOf(fields));
  });
}

function formOf(fields) {
  const form = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) form.append(name, value);
  }
  return form;
}

function refusal({ status, responseText }) {
  let message;
  try {
    message = JSON.parse(responseText).error.message;
  } catch {
    message = `The server, or a proxy before it, answered with status ${status}. Look at its log.`;
  }
  if (status === 401) {
    $("token-row").hidden = false;
    message = "The server needs its token, the value of HARPYNET_TOKEN. Enter it under Token.";
  }
  return Object.assign(new Error(message), { status });
}
