"use strict";

const LEAD = 0.3; // seconds played before a stretch
// A word without the punctuation around it. In scripts that have no spaces, a character.
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}`;
const INNER = String.raw`[^\s${UNSPACED}]`;
const EDGE = String.raw`[^\s\p{P}${UNSPACED}]`;
const WORD = new RegExp(`[${UNSPACED}]|${EDGE}(?:${INNER}*${EDGE})?`, "gu");

const [list, kind, find, count, note] = ["list", "kind", "find", "count", "hidden"].map((id) =>
  document.getElementById(id),
);
const [why, undo] = note.children;
const bar = document.querySelector("nav");

// Finding

const folded = (text) => text.normalize().toLowerCase().replaceAll("’", "'");
const wordsOf = (text) => folded(text).match(WORD) ?? [];

const utterances = [...document.querySelectorAll("article")].map((article) => ({
  article,
  groups: ["", ...article.dataset.groups.split(" ")],
  words: new Set(wordsOf(article.querySelector(".words").textContent)),
  names: [...article.querySelectorAll("h2 bdi")], // its id and its speaker
}));
const vocabulary = new Set(utterances.flatMap(({ words }) => [...words]));

// A term that is a word of the set finds that word. Any other may be a part of an id, and an id
// with digits or signs is found as it is being typed.
function termOf(text) {
  const [whole, words] = [folded(text), wordsOf(text)];
  const isWord = words.length > 0 && words.every((word) => vocabulary.has(word));
  const escaped = whole.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const part = /^\p{L}+$/u.test(whole) ? `(?<!\\p{L})${escaped}(?!\\p{L})` : escaped;
  return { words: isWord ? words : null, id: new RegExp(isWord ? `^${escaped}$` : part, "iu") };
}

const hasWords = (utterance, { words }) => words?.every((word) => utterance.words.has(word));
const namesWith = ({ names }, { id }) => names.filter((name) => id.test(name.textContent));

function highlight(element, pattern, isWanted = () => true) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    const matches = [...node.data.matchAll(pattern)].filter(([text]) => isWanted(text));
    for (const { 0: text, index } of matches.reverse()) {
      const [found, mark] = [node.splitText(index), document.createElement("mark")];
      found.splitText(text.length);
      found.replaceWith(mark);
      mark.append(found);
    }
  }
}

function clearHighlights() {
  for (const mark of list.querySelectorAll("mark")) {
    const parent = mark.parentNode;
    mark.replaceWith(...mark.childNodes);
    parent.normalize();
  }
}

function filter() {
  const terms = (find.value.match(/\S+/g) ?? []).map(termOf);
  const wanted = new Set(terms.flatMap(({ words }) => words ?? []));
  let [shown, matches] = [0, 0];
  clearHighlights();
  for (const utterance of utterances) {
    const { article, groups } = utterance;
    const fits = (term) => hasWords(utterance, term) || namesWith(utterance, term).length > 0;
    const isMatch = terms.every(fits);
    matches += isMatch;
    article.hidden = !(isMatch && groups.includes(kind.value));
    if (article.hidden) continue;
    shown += 1;
    if (wanted.size) {
      highlight(article.querySelector(".words"), WORD, (word) => wanted.has(folded(word)));
    }
    for (const term of terms) {
      for (const name of namesWith(utterance, term)) highlight(name, new RegExp(term.id, "giu"));
    }
  }
  for (const error of list.querySelectorAll("[data-group]")) {
    error.classList.toggle("picked", error.dataset.group.split(" ").includes(kind.value));
  }
  for (const audio of list.querySelectorAll("article[hidden] audio")) audio.pause();
  count.value = shown.toLocaleString("en");
  tellWhatIsHidden(terms.length ? matches - shown : 0, shown);
}

function tellWhatIsHidden(nHidden, nShown) {
  const [typed, group] = [`“${find.value.trim()}”`, kind.selectedOptions[0].text];
  const those = `${nHidden.toLocaleString("en")}${nShown ? " more" : ""}`;
  note.hidden = nShown > 0 && nHidden === 0;
  undo.hidden = nHidden === 0;
  why.textContent = nHidden
    ? `${typed} is in ${those} utterance${nHidden > 1 ? "s" : ""}, which “Show ${group}” hides.`
    : `No utterance has ${typed} as a whole word, or in its id or speaker.`;
}

// The filtered list is one step in the history, however often it changes, so Back returns to the
// summary: to the link that was followed, if one was.
let followed = null;

function change(group, typed) {
  if (kind.value !== group) kind.value = group;
  if (find.value !== typed) find.value = typed; // which would move the caret
  if (history.state) {
    history.replaceState({ group, typed }, "");
  } else {
    history.scrollRestoration = "manual";
    history.pushState({ group, typed }, "");
  }
  filter();
}

addEventListener("popstate", ({ state }) => {
  [kind.value, find.value] = [state?.group ?? "", state?.typed ?? ""];
  filter();
  if (state) {
    list.scrollIntoView();
  } else {
    scrollTo(0, 0);
    followed?.focus();
  }
});

for (const control of [kind, find]) {
  control.addEventListener("input", () => {
    change(kind.value, find.value);
    if (list.getBoundingClientRect().top < 0 || !note.hidden) list.scrollIntoView();
  });
}
for (const link of document.querySelectorAll("[data-show]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    followed = link;
    change(link.dataset.show, "");
    list.scrollIntoView();
    kind.focus({ preventScroll: true });
  });
}
undo.addEventListener("click", (event) => {
  event.preventDefault();
  change("", find.value);
  find.focus({ preventScroll: true });
});
addEventListener("pageshow", filter); // a reload can bring back what was typed

// A browser takes what is under the bar to be in view.
document.querySelector("main").addEventListener("focusin", ({ target }) => {
  requestAnimationFrame(() => {
    const gap = target.getBoundingClientRect().top - bar.getBoundingClientRect().bottom - 8;
    if (gap < 0 && !document.querySelector("main:active")) scrollBy(0, gap);
  });
});

// Playing

const players = [...document.querySelectorAll("audio")];

for (const figure of document.querySelectorAll("figure")) {
  const parts = ["audio", "div", "svg", ".playhead", ".pinned"];
  const [audio, view, picture, playhead, pinned] = parts.map((part) => figure.querySelector(part));
  const { left, scale, start, focus } = JSON.parse(picture.dataset.axis); // scale is pixels a second

  // A long picture scrolls under its legends, and keeps the playhead in view.
  const reveal = (x) => {
    const isHidden = x < view.scrollLeft || left + x > view.scrollLeft + 0.9 * view.clientWidth;
    if (isHidden) view.scrollLeft = x - view.clientWidth / 3;
  };
  const follow = () => {
    playhead.setAttribute("transform", `translate(${scale * audio.currentTime})`);
    reveal(scale * audio.currentTime);
    if (!audio.paused) requestAnimationFrame(follow);
  };
  const playFrom = (seconds) => {
    audio.currentTime = Math.max(0, seconds);
    audio.play().catch((error) => {
      if (error.name !== "AbortError") throw error; // it was paused before it began
    });
  };

  // This runs once the picture is laid out, which is not until it nears the screen. A browser
  // allows only so many loaded players.
  new ResizeObserver(() => {
    if (!view.clientWidth) return;
    figure.classList.toggle("scrolls", view.scrollWidth > view.clientWidth);
    audio.preload = "metadata";
    reveal(scale * (audio.currentTime || focus - start));
  }).observe(view);
  view.addEventListener("scroll", () => {
    pinned.setAttribute("transform", `translate(${view.scrollLeft})`);
  });
  audio.addEventListener("play", () => {
    if (!audio.paused) for (const other of players) if (other !== audio) other.pause();
    follow();
  });
  audio.addEventListener("seeked", () => audio.paused && follow());
  picture.addEventListener("click", (event) => {
    playFrom((event.clientX - picture.getBoundingClientRect().left - left) / scale);
  });
  for (const button of figure.parentElement.querySelectorAll("button")) {
    button.addEventListener("click", () => playFrom(button.value - start - LEAD));
  }
}
