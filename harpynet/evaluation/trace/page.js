"use strict";

const [KEPT, RECOMBINED] = [0, 3];
const LAST_WORDS = 5; // of a path, in the table
const PIXELS_A_SECOND = 240; // at least, or the words would have no room
const [LETTER, LINE] = [7.3, 26]; // pixels, in the tree

const $ = (selector) => document.querySelector(selector);
const { frames, texts, links, fates, span, words } = JSON.parse($("#data")?.textContent ?? "{}");
const [slider, audio, view, tree] = ["#slider", "audio", "#view", "#tree"].map($);
const number = (value) => value.toLocaleString("en");
const clock = (frame) => frame.time ?? frame.frame + 0.5;
const share = (time) => (100 * (time - span[0])) / span[1];
let current = 0;
let isViewTabbedTo = false;

// Users' text goes into the page only through `append`, as text.
function make(name, attributes, ...children) {
  const element = name.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", name.slice(4))
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function wordsAt(link) {
  const words = [];
  for (let at = link; at; at = links[at][0]) words.unshift(texts[links[at][1]]);
  return words;
}

// A path has a `winner` only if that has no row of its own.
function pathsOf(frame) {
  return frame.rows.map((row, index) => {
    const [phone, next, towards] = row.slice(1, 4).map((text) => texts[text]);
    const [state, cost, behind, fate, into, isRival, node, lostTo] = row.slice(4);
    const winner = lostTo && { words: wordsAt(lostTo[0]), cost: lostTo[1] };
    const path = { index, words: wordsAt(row[0]), phone, next, towards, state, cost, behind };
    return { ...path, fate, into, isRival, node, winner };
  });
}

const lastWords = (words) => (words.length > LAST_WORDS ? "… " : "") + words.slice(-LAST_WORDS).join(" ");

function drawTimeline() {
  const picture = $("#timeline svg");
  if (audio) picture.style.minWidth = `${PIXELS_A_SECOND * span[1]}px`;
  for (const [word, start, end] of words) {
    const box = { x: `${share(start)}%`, width: `${share(end) - share(start)}%`, height: 20 };
    const label = make("svg:text", { x: "50%", y: 14, "text-anchor": "middle" }, word);
    picture.append(make("svg:rect", box), make("svg:svg", box, label));
  }
  const most = frames.reduce((most, frame) => Math.max(most, frame.counts[KEPT]), 1);
  const points = frames.map((frame, index) => {
    const x = share(clock(frame));
    const opens = index === 0 || frames[index - 1].ending;
    return `${opens ? `${x},${most} ` : ""}${x},${most - frame.counts[KEPT]} ${
      frame.ending ? `${x},${most}` : ""
    }`;
  });
  const top = picture.height.baseVal.value - 48;
  const scale = { y: top + 14, height: 34, viewBox: `0 0 100 ${most}`, preserveAspectRatio: "none" };
  picture.append(
    make("svg:svg", scale, make("svg:polygon", { points: points.join(" ") })),
    make("svg:text", { y: top + 11, fill: "#555" }, `paths kept, up to ${number(most)}`),
    make("svg:line", { y2: "100%" }),
  );
  picture.addEventListener("click", (event) => {
    const { left, width } = picture.getBoundingClientRect();
    go(nearest(span[0] + (span[1] * (event.clientX - left)) / width));
  });
}

function drawTable(frame, paths) {
  const time = frame.time === null ? "" : ` at ${frame.time.toFixed(2)} s`;
  $("#frame").textContent = `Frame ${frame.frame}${time}`;
  slider.setAttribute("aria-valuetext", $("#frame").textContent);
  const counts = frame.counts.flatMap((count, fate) => {
    const listed = paths.filter((path) => path.fate === fate).length;
    return count ? `${number(count)} ${fates[fate]}${listed < count ? ` (${listed} shown)` : ""}` : [];
  });
  $("#counts").textContent = counts.join(", ") || "No path is left.";
  $("#ending").textContent = frame.ending;

  const rows = paths.map(rowsOf);
  const divide = (at, text) => rows.splice(at, 0, make("tr", {}, make("th", { colspan: 7 }, text)));
  const firstLoser = paths.findIndex((path) => path.fate === RECOMBINED);
  if (firstLoser >= 0) divide(firstLoser, "These met a cheaper path in the same state");
  const nKept = paths.filter((path) => path.fate === KEPT).length;
  if (frame.cutoff !== null) divide(nKept, `Cutoff: ${frame.cutoff.toFixed(1)} behind`);
  $("tbody").replaceChildren(...rows.flat());
}

// A path's row. Under one that lost to other words, or to a path with no row, is its winner.
function rowsOf(path, _, paths) {
  const phone = [make("bdi", {}, path.phone), make("sub", {}, path.state)];
  const into = path.into === null || path.winner ? "" : ` into ${path.into}`;
  const cells = [
    [path.index],
    [make("bdi", {}, lastWords(path.words) || "–")],
    [...phone, ` → ${path.next}`],
    [make("bdi", {}, path.towards || "–")],
    [path.cost.toFixed(1)],
    [path.behind.toFixed(1)],
    [fates[path.fate] + into + (path.isRival ? " ≠" : "")],
  ];
  const attributes = { id: `row${path.index}`, class: `fate${path.fate}` };
  const row = make("tr", attributes, ...cells.map((cell) => make("td", {}, ...cell)));
  if (!path.winner && !path.isRival) return [row];

  const { words, cost } = path.winner ?? paths[path.into];
  const told = [
    "lost to ",
    words.length ? make("q", {}, make("bdi", {}, lastWords(words))) : "a path with no words",
    ` at ${cost.toFixed(1)}, `,
    path.winner ? `in state ${path.state} of row ${path.into}’s phone` : `which is row ${path.into}`,
  ];
  return [row, make("tr", { "data-winner": "" }, make("td", { colspan: 7 }, ...told))];
}

// A node takes the colour of its first row. Returns the best path's node.
function markNetwork(paths) {
  for (const label of view.querySelectorAll(".rows")) {
    label.parentNode.removeAttribute("class");
    label.remove();
  }
  const shown = paths.filter((path) => path.node !== null && (path.into === null || path.isRival));
  for (const node of new Set(shown.map((path) => path.node))) {
    const here = shown.filter((path) => path.node === node);
    const rows = here.slice(0, 3).map((path) => path.index).join(" ") + (here[3] ? "…" : "");
    $(`#node${node}`).setAttribute("class", `fate${here[0].fate}${here[0].index ? "" : " best"}`);
    $(`#node${node}`).append(make("svg:text", { class: "rows", y: -14 }, rows));
  }
  return $(".best");
}

// The paths' words as a tree, from the last word that they all share.
function drawTree(paths) {
  const shown = paths.filter((path) => path.into === null);
  let shared = 0;
  const agree = (path) => shared < path.words.length && path.words[shared] === shown[0].words[shared];
  while (shown.length && shown.every(agree)) shared++;
  const [lines, shapes] = [[], []];
  let [bottom, right] = [-LINE / 3, 0];

  function branch(label, members, depth, x) {
    const [y, end] = [bottom + LINE, x + LETTER * label.length];
    shapes.push(make("svg:text", { class: "branch", x, y: y + 4 }, label));
    for (const word of new Set(members.map((path) => path.words[depth]))) {
      const those = members.filter((path) => path.words[depth] === word);
      for (const path of word === undefined ? those : [null]) {
        lines.push(`M${end + 3} ${y}H${end + 8}V${bottom + LINE}H${end + 15}`);
        if (path) leaf(path, end + 16);
        else branch(word, those, depth + 1, end + 18);
      }
    }
  }
  function leaf(path, x) {
    const label = `${path.phone}→${path.next}`;
    const width = LETTER * label.length + 10;
    bottom += LINE;
    right = Math.max(right, x + width + 24 + LETTER * path.towards.length);
    const place = { transform: `translate(${x} ${bottom})` };
    shapes.push(
      make(
        "svg:g",
        { ...place, class: `fate${path.fate}${path.index ? "" : " best"}` },
        make("svg:rect", { y: -10, width, height: 20 }),
        make("svg:text", { x: width / 2, y: 4 }, label),
        make("svg:text", { class: "rows", x: width + 11, y: 4 }, path.index),
        make("svg:text", { class: "branch", x: width + 24, y: 4, fill: "#555" }, path.towards),
      ),
    );
  }
  const root = shared ? (shared > 1 ? "… " : "") + shown[0].words[shared - 1] : "start";
  branch(root, shown, shared, 8);
  tree.replaceChildren(make("svg:path", { d: lines.join("") }), ...shapes);
  tree.setAttribute("width", right + 8);
  tree.setAttribute("height", bottom + LINE);
  return $(".best rect");
}

// Scrolls the box alone, and never the page.
function reveal(element, box) {
  const [inner, outer] = [element, box].map((one) => one.getBoundingClientRect());
  if (inner.left < outer.left || inner.right > outer.right - outer.width / 5) {
    box.scrollLeft += inner.left - outer.left - outer.width / 3;
  }
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    box.scrollTop += inner.top - outer.top - outer.height / 2;
  }
}

const nextRivals = () =>
  frames.findIndex((frame, index) => index > current && frame.rows.some((row) => row[9]));

function show(index) {
  slider.value = current = Math.max(0, Math.min(index, frames.length - 1));
  const [frame, cursor] = [frames[current], $("#timeline line")];
  const paths = pathsOf(frame);
  drawTable(frame, paths);
  const best = (tree ? drawTree : markNetwork)(paths);
  if (best) reveal(best, view);
  for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${Math.min(share(clock(frame)), 100)}%`);
  reveal(cursor, $("#timeline"));
  $("#rivals").setAttribute("aria-disabled", nextRivals() < 0);
}

function go(index) {
  show(index);
  if (audio) {
    audio.pause();
    audio.currentTime = frames[current].time - span[0];
  }
}

// Marks the frame's first meeting of other words, and brings it into the window.
function skipToRivals() {
  if (nextRivals() < 0) return;
  go(nextRivals());
  const loser = pathsOf(frames[current]).find((path) => path.isRival);
  const row = $(`#row${loser.index}`);
  const meeting = [row, row.nextElementSibling];
  if (!loser.winner) meeting.unshift($(`#row${loser.into}`));
  for (const one of meeting) {
    one.dataset.meeting = "";
    one.scrollIntoView({ block: "nearest" });
  }
}

function nearest(time) {
  const distance = (index) => Math.abs(clock(frames[index]) - time);
  return frames.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0);
}

function follow() {
  if (audio.paused) return;
  const index = nearest(span[0] + audio.currentTime);
  if (index !== current) show(index);
  requestAnimationFrame(follow);
}

// The network scrolls by the arrow keys only if it was reached by the keyboard.
function stepByKey(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const scrolls = event.target === view && isViewTabbedTo;
  if (step && !scrolls && !event.altKey && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    event.stopPropagation();
    go(current + step * (event.shiftKey ? 10 : 1));
  }
}

// In Chromium, a button of the player that has the focus keeps all keys from the page.
function freeTheKeys() {
  if (document.activeElement !== audio) return;
  audio.blur();
  audio.focus({ preventScroll: true });
}

function listen() {
  slider.addEventListener("input", () => go(slider.valueAsNumber));
  view.addEventListener("focus", () => (isViewTabbedTo = view.matches(":focus-visible")));
  $("#back").addEventListener("click", () => go(current - 1));
  $("#forth").addEventListener("click", () => go(current + 1));
  $("#rivals").addEventListener("click", skipToRivals);
  addEventListener("keydown", stepByKey, { capture: true }); // before the player can take it
  audio?.addEventListener("play", () => {
    $("#counts").setAttribute("aria-live", "off"); // or it would be read out many times a second
    follow();
  });
  for (const name of ["play", "pause", "seeked", "volumechange"]) {
    audio?.addEventListener(name, freeTheKeys);
  }
  audio?.addEventListener("ended", () => show(frames.length - 1));
  audio?.addEventListener("pause", () => $("#counts").setAttribute("aria-live", "polite"));
  audio?.addEventListener("seeked", () => {
    const time = span[0] + audio.currentTime;
    const isOwnSeek = Math.abs(time - Math.min(frames[current].time, span[0] + span[1])) < 0.004;
    if (!isOwnSeek) show(nearest(time));
  });
}

if (frames) {
  drawTimeline();
  listen();
  show(0);
}
