// Shows a take: its paragraphs, commands and downloads, and a player that marks the word it says.

import { $, clock, element, showList } from "./elements.js";

const DOUBTFUL = 0.5; // the confidence under which a word is underlined
const LINGER = 0.5; // seconds for which a word stays marked in a pause
const DOCUMENTS = {
  text: ["Text", "txt"],
  md: ["Markdown", "md"],
  srt: ["SubRip", "srt"],
  vtt: ["WebVTT", "vtt"],
  tsv: ["TSV", "tsv"],
  json: ["JSON", "json"],
  textgrid: ["TextGrid", "TextGrid"],
  kaldi: ["Kaldi", "kaldi"],
};

const player = $("player");
const unplayable = new WeakSet();
let shown = null;
let playing = null; // the audio that the player has
let drawn = []; // the list of paragraphs that #text has
let spans = []; // for each paragraph, its words' elements
let marked = null;

/** Call it again whenever the take has changed. */
export function show(take) {
  shown = take;
  $("take").hidden = false;
  $("name").textContent = take.duration ? `${take.name}, ${clock(take.duration)}` : take.name;
  showAudio();
  showWarnings();
  showParagraphs();
  showCommands();
  showDownloads();
  showTiming();
}

function showAudio() {
  if (shown.audio !== playing) {
    player.pause();
    URL.revokeObjectURL(player.src);
    if ((playing = shown.audio)) player.src = URL.createObjectURL(playing);
  }
  player.hidden = !playing || unplayable.has(playing);
}

function showWarnings() {
  const warnings = [...shown.warnings];
  if (shown.isPart && shown.paragraphs.length) {
    warnings.unshift(`This is only a part: the words stop at ${clock(shown.words.at(-1).end)}.`);
  }
  if (unplayable.has(shown.audio)) {
    warnings.push(`This browser cannot play ${shown.name}. To hear it here, convert it to WAV or MP3.`);
  }
  showList("warnings", warnings);
}

/** A draft grows only at its end, so the paragraphs before its last are left alone. */
function showParagraphs() {
  const nKept = drawn === shown.paragraphs ? Math.max(0, spans.length - 1) : 0;
  drawn = shown.paragraphs;
  spans.length = nKept;
  while ($("text").children.length > nKept) $("text").lastChild.remove();
  const speakers = [...new Set(drawn.map((words) => words[0].speaker))];
  for (const words of drawn.slice(nKept)) {
    const { start, speaker } = words[0];
    const time = element("button", { type: "button", className: "time" }, clock(start));
    time.ariaLabel = `Play or pause from ${clock(start)}`;
    time.onclick = () => (isPlaying(start, words.at(-1).end) ? player.pause() : play(start));
    const section = element("section", {}, time);
    if (speaker) {
      section.append(element("b", { className: "speaker" }, speaker));
      section.style.setProperty("--hue", 250 + 137 * speakers.indexOf(speaker));
    }
    const elements = words.map(wordElement);
    const spaced = elements.flatMap((span, n) => (n && !words[n].attached ? [" ", span] : [span]));
    section.append(element("p", {}, ...spaced));
    spans.push(elements);
    $("text").append(section);
  }
}

function wordElement({ word, start, confidence }) {
  const span = element("span", {}, word);
  span.onclick = () => getSelection().isCollapsed && play(start); // not when text is selected
  if (confidence !== null && confidence < DOUBTFUL) {
    Object.assign(span, { className: "doubtful", title: `${percent(confidence)} sure` });
  }
  return span;
}

function showCommands() {
  const tables = shown.commands.map(({ text, intent, values }) => {
    const title = element("b", {}, intent ? `Intent: ${intent}` : "Command");
    const rows = Object.entries(values).map(([name, value]) => row(name, String(value)));
    const caption = element("caption", {}, title, ` “${text}”`);
    return element("table", {}, caption, element("tbody", {}, ...rows));
  });
  $("commands").replaceChildren(...tables);
}

function showDownloads() {
  for (const link of $("downloads").children) URL.revokeObjectURL(link.href);
  const stem = shown.name.replace(/\.\w+$/, "") + (shown.isPart ? ".part" : "");
  // A draft has only its text, which needs no server.
  const documents = shown.formats ?? (shown.paragraphs.length ? { text: shown.text } : {});
  const links = Object.entries(documents).map(([format, text]) => {
    const [label, suffix] = DOCUMENTS[format] ?? [format.toUpperCase(), format];
    return link(`get-${format}`, label, `${stem}.${suffix}`, new Blob([text]));
  });
  if (shown.audio && !(shown.audio instanceof File)) {
    links.push(link("get-audio", "The recording", shown.name, shown.audio));
  }
  $("downloads").replaceChildren("Download:", ...links);
  $("downloads").hidden = !links.length;
}

function link(id, label, download, blob) {
  return element("a", { id, download, href: URL.createObjectURL(blob) }, label);
}

/** An hour has ten thousand rows, so they are made only when they are looked at. */
function showTiming() {
  $("timing").hidden = !shown.paragraphs.length;
  const rows = ($("timing").open ? shown.words : []).map(({ word, start, end, confidence }) =>
    row(word, start.toFixed(2), end.toFixed(2), confidence === null ? "" : percent(confidence)),
  );
  $("words").tBodies[0].replaceChildren(...rows);
}

const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
const percent = (share) => `${Math.round(100 * share)}%`;

// ── Playing ───────────────────────────────────────────────────────────────────────────────────────

function isPlaying(start, end) {
  return !player.paused && start - LINGER <= player.currentTime && player.currentTime <= end;
}

function play(start) {
  if (player.hidden) return;
  player.currentTime = start;
  player.play().catch(() => {}); // its error event tells why
}

function spanAt(time) {
  const hasBegun = ({ start }) => start <= time + 0.001; // a seek may fall just short
  const paragraph = drawn.findLastIndex((words) => hasBegun(words[0]));
  if (paragraph < 0) return null;
  const place = drawn[paragraph].findLastIndex(hasBegun);
  return time < drawn[paragraph][place].end + LINGER ? spans[paragraph][place] : null;
}

function isInView(span, margin = 0) {
  const { top, bottom } = span.getBoundingClientRect();
  return top >= $("bar").getBoundingClientRect().bottom && bottom <= innerHeight - margin;
}

/** The page follows the voice, unless its reader has scrolled away from it. */
function markWord(hasSought = false) {
  const span = spanAt(player.currentTime);
  const follows = hasSought || (marked && span !== marked && isInView(marked));
  if (span !== marked) marked?.removeAttribute("aria-current");
  if (!span) return;
  (marked = span).ariaCurrent = "true";
  if (follows && !isInView(span, 2 * span.offsetHeight)) span.scrollIntoView({ block: "center" });
}

function markWhilePlaying() {
  markWord();
  if (!player.paused) requestAnimationFrame(markWhilePlaying); // timeupdate would skip short words
}

player.onplay = markWhilePlaying;
player.onseeked = () => markWord(true);
player.onerror = () => {
  if (playing) unplayable.add(playing);
  show(shown);
};
$("timing").ontoggle = showTiming;
