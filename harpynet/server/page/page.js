// What the page does: it recognises a file or the microphone, one job at a time.

import { $, clock, element } from "./elements.js";
import { checkGrammar, grammarFields, hasGrammar, setServersGrammar, useGrammar } from "./grammar.js";
import { listen } from "./microphone.js";
import { show } from "./reader.js";
import { ask, token, upload } from "./requests.js";
import { Take } from "./take.js";

const takes = [];
let shown = null;
let latest = null; // the take last shown or tried, to which a new grammar is applied
let job = null; // the AbortController of what is running
let stopListening = null;

// ── Jobs, and what the bar says of them ───────────────────────────────────────────────────────────

/** `work` takes a signal. If it fails or is cancelled, `again` is offered. */
async function run(work, failure, again = null) {
  job?.abort();
  const own = (job = new AbortController());
  tell("");
  offer("cancel");
  try {
    await work(own.signal);
    if (job === own) offer(null);
  } catch (error) {
    if (job !== own) return;
    $("status").textContent = own.signal.aborted ? "Cancelled." : "";
    if (!own.signal.aborted) tell(`${failure()} ${sentence(error.message)}`.trim());
    $("retry").onclick = again;
    offer(again && "retry");
  } finally {
    if (job === own) {
      job = null;
      $("progress").hidden = true;
      $("share").textContent = "";
    }
  }
}

/** Shows Cancel, Try again or neither. The keyboard's focus is never left on a hidden button. */
function offer(id) {
  const hadFocus = ["cancel", "retry"].includes(document.activeElement.id);
  for (const one of ["cancel", "retry"]) $(one).hidden = one !== id;
  if (hadFocus) $(id ?? (shown ? "name" : "choose")).focus({ preventScroll: true });
}

function progress(status, share = null, detail = "") {
  if ($("status").textContent !== status) $("status").textContent = status; // it is read aloud
  $("share").textContent = share === null ? "" : `${Math.floor(100 * share)}%${detail}`;
  $("progress").hidden = false;
  if (share === null) $("progress").removeAttribute("value");
  else $("progress").value = share;
}

function tell(fault) {
  $("error").textContent = fault;
  if (fault) $("bar").scrollIntoView({ block: "nearest" });
}

function sentence(message) {
  const text = message.replace(/^audio stream: /, "It "); // the server has no name for an upload
  return text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
}

async function askAboutServer(signal) {
  const server = await ask("v1/info", null, signal);
  $("model").textContent = server.models.join(" · ");
  $("speakers-row").hidden = !server.speakers;
  setServersGrammar(server.grammar);
  return server;
}

// ── Takes ─────────────────────────────────────────────────────────────────────────────────────────

function bringUp(take) {
  if (!takes.includes(take)) takes.push(take);
  show((latest = shown = take));
  $("takes").replaceChildren(...takes.map(({ name }, n) => element("option", {}, `${n + 1}. ${name}`)));
  $("takes").selectedIndex = takes.indexOf(take);
  $("takes-row").hidden = takes.length < 2;
  $("relabel").hidden = false;
}

function refresh(take) {
  if (take === shown) show(take);
}

function choices() {
  const speakers = $("speakers").value;
  return { ...grammarFields(), ...(speakers && !hasGrammar() && { speakers }) };
}

// ── Files ─────────────────────────────────────────────────────────────────────────────────────────

function openFiles([file, ...others]) {
  if (stopListening) return tell(`${file.name} was not opened. Press Stop, and then give it again.`);
  recognizeAnew(file.name, file);
  const names = others.map(({ name }) => name).join(", ");
  if (names) tell(`Only ${file.name} was taken, since one file goes at a time. Give ${names} after it.`);
}

/** In a new take, so that the words of an earlier one are kept. */
function recognizeAnew(name, audio) {
  const take = (latest = new Take(name, audio, choices()));
  const work = async (signal) => {
    progress(`Opening ${name}…`);
    if (await checkGrammar(signal)) return recognize(take, signal);
    $("status").textContent = `${name} waits for the grammar to be mended.`;
  };
  run(work, () => `${name} could not be recognised.`, () => recognizeAnew(name, audio));
}

async function recognize(take, signal) {
  const { formats, max_upload } = await askAboutServer(signal);
  await checkFile(take.audio, max_upload);
  const isDraft = !take.paragraphs.length; // or else its words stand until there are better
  let began;
  const onSent = (share) => progress(`Sending ${take.name}…`, share < 1 ? share : null);
  const onEvent = ({ type, duration, utterance }) => {
    if (type === "start") {
      began = performance.now();
      take.duration = duration;
      if (!takes.includes(take)) bringUp(take);
      progress(`Recognising ${take.name}…`, 0);
    } else if (type === "utterance") {
      const share = Math.min(1, (utterance.start + utterance.duration) / take.duration);
      const elapsed = (performance.now() - began) / 1000;
      const left = elapsed > 5 && share ? `, ${clock((elapsed * (1 - share)) / share)} left` : "";
      progress(`Recognising ${take.name}…`, share, left);
      if (isDraft) take.add(utterance.words, [utterance]);
      refresh(take);
    }
  };
  try {
    const fields = { ...take.choices, formats, paragraphs: true, file: named(take) };
    const { result, notices } = await upload(fields, signal, onSent, onEvent);
    take.conclude(result, notices);
    $("status").textContent = result.reason ? `${take.name}: ${reasonOf(result)}` : "Done.";
  } catch (error) {
    take.isPart ||= isDraft && take.paragraphs.length > 0;
    throw error;
  } finally {
    refresh(take);
  }
}

const named = ({ audio, name }) => new File([audio], name);

function reasonOf({ status, reason }) {
  return status === "no-match" ? `${reason} It was heard under ${$("expected").textContent}.` : reason;
}

/** A browser reports either fault as if the server had gone. */
async function checkFile(audio, megabytes) {
  if (audio.size > 1e6 * megabytes) {
    throw new Error(
      `Its ${(audio.size / 1e6).toFixed(1)} MB pass the server's limit of ${megabytes} MB. ` +
        "Raise --max-upload, or give the file to harpynet transcribe.",
    );
  }
  await audio.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error("It is a folder, or has been moved or changed. Choose a file.");
  });
}

// ── The microphone ────────────────────────────────────────────────────────────────────────────────

function dictate() {
  const time = new Date().toTimeString().slice(0, 8).replaceAll(":", ".");
  const take = new Take(`microphone ${time}.wav`, null, choices());
  const failure = () =>
    take.audio ? `The words and the sound of ${take.name} are kept below, but it was not finished.` : "";
  const finish = () => run((signal) => recognize(take, signal), failure, finish);
  const work = async (signal) => {
    progress("Opening the microphone…");
    await askAboutServer(signal);
    if (!(await checkGrammar(signal))) return ($("status").textContent = "");
    await record(take, signal);
    await recognize(take, signal); // as a file, it gets speakers and every format too
  };
  run(work, failure, () => (take.audio ? finish() : dictate()));
}

/** Resolves when Stop has been pressed and the last words have come. */
async function record(take, signal) {
  let fault = "The connection to the server closed. Check that harpynet serve is still running.";
  let isUnplugged = false;
  const microphone = await listen({
    config: grammarFields(),
    token: token(),
    onMessage: (message) => (message.error ? (fault = message.error.message) : showLive(take, message)),
    onSeconds: (seconds) => ($("share").textContent = clock((take.duration = seconds))),
    onUnplugged: () => {
      isUnplugged = true;
      stopListening?.();
    },
  });
  if (signal.aborted) {
    microphone.stop(); // another job began while the browser was asking for leave
    throw signal.reason;
  }
  bringUp(take);
  setListening(() => {
    setListening(null);
    take.audio = microphone.stop();
    refresh(take);
    progress("Waiting for the last words…");
    offer("cancel");
  });
  $("status").textContent = "Listening…";
  $("progress").hidden = true;
  offer(null);

  const aborted = new Promise((resolve) => signal.addEventListener("abort", () => resolve(false)));
  const isComplete = await Promise.race([microphone.closed, aborted]);
  microphone.hangUp();
  stopListening?.();
  keepPartial(take);
  if (!isComplete) throw new Error(fault);
  if (isUnplugged) tell("The microphone went away, so the recording has ended. Check its plug.");
}

function setListening(stop) {
  stopListening = stop;
  document.body.classList.toggle("recording", Boolean(stop));
  $("record").textContent = stop ? "Stop" : "Use the microphone";
  $("takes").disabled = Boolean(stop);
}

function showLive(take, message) {
  const follows = $("partial").getBoundingClientRect().bottom <= innerHeight + 1;
  $("partial").textContent = message.partial ?? "";
  if (message.text) {
    const words = message.result.map((word) => ({ ...word, confidence: word.conf }));
    take.add(words, message.commands ?? [message]);
    refresh(take);
  }
  if (follows) $("partial").scrollIntoView({ block: "nearest" });
}

/** Words that the server never got to confirm are better than none. */
function keepPartial(take) {
  const word = $("partial").textContent;
  const start = take.words.at(-1)?.end ?? 0;
  $("partial").textContent = "";
  if (word) take.add([{ word, start, end: take.duration, confidence: null }], []);
  refresh(take);
}

// ── Controls ──────────────────────────────────────────────────────────────────────────────────────

function apply() {
  if (stopListening) return tell("Press Stop first. The change can then be applied to this recording.");
  if (latest?.audio) return recognizeAnew(latest.name, latest.audio);
  const work = async (signal) => {
    progress("Checking the grammar…");
    const isGood = await checkGrammar(signal);
    $("status").textContent = isGood ? "Ready. Choose a file, or use the microphone." : "";
  };
  run(work, () => "The grammar could not be checked.");
}

const greet = () => run(askAboutServer, () => "");

$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  const files = [...$("file").files];
  $("file").value = ""; // so that choosing it again counts as a change
  if (files.length) openFiles(files);
};
$("record").onclick = () => (stopListening ?? dictate)();
$("cancel").onclick = () => job?.abort();
$("again").onclick = () => {
  useGrammar();
  apply();
};
$("relabel").onclick = apply;
$("takes").onchange = () => bringUp(takes[$("takes").selectedIndex]);
$("token").onchange = () => !job && $("retry").hidden && greet();
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  document.body.classList.remove("dragging");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  openFiles([...event.dataTransfer.files]);
};
// Dictation is nowhere but on this page.
window.onbeforeunload = (event) => {
  const isDictated = ({ audio, paragraphs }) => !(audio instanceof File) && paragraphs.length;
  if (stopListening || takes.some(isDictated)) event.preventDefault();
};
greet();
