// Whatever the server sends is put on the page as text, never as markup.

import { listen } from "./microphone.js";

const $ = (id) => document.getElementById(id);

let recording = null; // the last file, to try another grammar on
let pending = new AbortController();
let stopListening = null;

async function request(path, options = {}) {
  const token = $("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers });
  const body = await response.json();
  if (response.status === 401) $("token-row").hidden = false;
  if (!response.ok) throw new Error(body.error.message);
  return { body, notices: JSON.parse(response.headers.get("Harpynet-Notices") ?? "[]") };
}

function choices() {
  const filled = ["grammar", "lists"].filter((name) => $(name).value.trim());
  return Object.fromEntries(filled.map((name) => [name, $(name).value]));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function addRows(table, rows) {
  for (const cells of rows) {
    const row = cells.map((cell) => element("td", {}, ...[cell].flat()));
    $(table).tBodies[0].append(element("tr", {}, ...row));
    $(table).hidden = false;
  }
}

function clear(status) {
  pending.abort();
  for (const id of ["error", "text", "partial", "warnings", "intent"]) $(id).replaceChildren();
  for (const id of ["slots", "words"]) $(id).tBodies[0].replaceChildren();
  for (const id of ["slots", "words", "downloads"]) $(id).hidden = true;
  $("status").textContent = status;
}

function fail(error) {
  if (error.name === "AbortError") return;
  $("status").textContent = "";
  $("error").textContent = error.message;
}

function showWords(words) {
  addRows("words", words.map(({ word, start, end, confidence }) => [
    element("button", { type: "button", title: "Play from here", onclick: () => play(start) }, word),
    start.toFixed(2),
    end.toFixed(2),
    confidence === null ? "" : [element("meter", { value: confidence }), `${Math.round(100 * confidence)}%`],
  ]));
}

function showSlots({ intent, values = {} }) {
  $("slots").tBodies[0].replaceChildren();
  $("intent").textContent = intent ? `Intent: ${intent}` : "";
  $("slots").hidden = !intent;
  addRows("slots", Object.entries(values).map(([name, value]) => [name, String(value)]));
}

function play(start) {
  if ($("player").hidden) return;
  $("player").currentTime = start;
  $("player").play().catch(() => {}); // the server reads formats that a browser cannot play
}

function setSource(id, property, blob) {
  URL.revokeObjectURL($(id)[property]);
  $(id)[property] = URL.createObjectURL(blob);
}

async function recognize(file) {
  clear(`Recognising ${file.name}…`);
  if (file !== recording) setSource("player", "src", (recording = file));
  $("player").hidden = false;
  const form = new FormData();
  for (const [name, value] of Object.entries({ ...choices(), file })) form.append(name, value);
  for (const format of ["srt", "vtt"]) form.append("formats", format);
  pending = new AbortController();
  const options = { method: "POST", body: form, signal: pending.signal };
  const { body: result, notices } = await request("v1/recognize", options);

  $("status").textContent = result.reason ?? `${file.name}, ${result.duration.toFixed(1)} s`;
  $("text").textContent = result.text;
  $("warnings").append(...[...result.warnings, ...notices].map((text) => element("li", {}, text)));
  showWords(result.words);
  showSlots(result);
  for (const [format, text] of Object.entries(result.formats)) {
    setSource(format, "href", new Blob([text]));
    $(format).download = `${result.id}.${format}`;
  }
  $("downloads").hidden = !result.words.length;
}

function showLive(message) {
  if (message.error) return fail(message.error);
  $("partial").textContent = message.partial ?? "";
  if (!message.text) return;
  $("text").append(` ${message.text}`);
  showWords(message.result.map((word) => ({ ...word, confidence: word.conf })));
  showSlots(message);
}

async function toggleMicrophone() {
  if (stopListening) return stopListening();
  clear("Listening…");
  $("player").pause();
  $("player").hidden = $("record").disabled = true;
  const onClose = (file, isComplete) => {
    stopListening = null;
    $("record").textContent = "Use the microphone";
    $("choose").disabled = $("again").disabled = false;
    if (isComplete) recognize(file).catch(fail); // as a file, it gets subtitles too
    else if (!$("error").textContent) fail(new Error("The server refused or closed the connection."));
  };
  try {
    const token = $("token").value.trim();
    stopListening = await listen({ config: choices(), token, onMessage: showLive, onClose });
    $("record").textContent = "Stop";
    $("choose").disabled = $("again").disabled = true;
  } finally {
    $("record").disabled = false;
  }
}

async function showModel() {
  $("model").textContent = (await request("v1/models")).body.data[0].id;
  $("error").textContent = "";
}

$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  const [file] = $("file").files;
  $("file").value = ""; // so that choosing it again counts as a change
  if (file) recognize(file).catch(fail);
};
$("record").onclick = () => toggleMicrophone().catch(fail);
$("again").onclick = () => {
  if (recording) recognize(recording).catch(fail);
  else clear("Now choose a file, or use the microphone.");
};
$("token").onchange = () => showModel().catch(fail);
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  const [file] = event.dataTransfer.files;
  document.body.classList.remove("dragging");
  if (!file) return;
  event.preventDefault();
  if (!stopListening) recognize(file).catch(fail);
};
showModel().catch(fail);
