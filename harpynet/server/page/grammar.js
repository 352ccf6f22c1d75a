// The box for a grammar: its numbered lines, its faults, and whether it is in force.

import { $, element, showList } from "./elements.js";
import { ask } from "./requests.js";

const PLACE = /^the grammar:(\d+)(?::\d+)?: /;
let serversGrammar = null;
let isSetAside = false;

export function setServersGrammar(name) {
  serversGrammar = name;
  showInForce();
}

export function useGrammar() {
  isSetAside = false;
  showInForce();
}

/** The fields of a request that the box fills. */
export function grammarFields() {
  if (isSetAside) return {};
  const filled = ["grammar", "lists"].filter((name) => $(name).value.trim());
  return Object.fromEntries(filled.map((name) => [name, $(name).value]));
}

export const hasGrammar = () => Boolean(serversGrammar || grammarFields().grammar);

/** Resolves to whether the server can use it. If not, the fault is in view. */
export async function checkGrammar(signal) {
  const fields = grammarFields();
  clearFindings();
  if (!Object.keys(fields).length) return true;
  try {
    showList("grammar-notices", (await ask("v1/grammar", fields, signal)).notices);
    return true;
  } catch (error) {
    if (![400, 413].includes(error.status)) throw error;
    showFault(error.message);
    return false;
  }
}

function showFault(message) {
  const lines = $("grammar").value.split("\n");
  const number = Math.min(message.match(PLACE)?.[1] ?? 0, lines.length);
  $("try").open = true;
  $("grammar-error").textContent = message.replace(PLACE, `Line ${number}: `);
  if (number) {
    const label = $("line-numbers").children[number - 1];
    const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
    label.className = "faulty";
    $("grammar").focus({ preventScroll: true });
    $("grammar").setSelectionRange(start, start);
    // The line comes to the foot of the box, next to its message.
    $("grammar").scrollTop = number * label.offsetHeight - $("grammar").clientHeight;
  }
  $("grammar-error").scrollIntoView({ block: "center" });
}

function clearFindings() {
  for (const id of ["grammar-error", "grammar-notices"]) $(id).replaceChildren();
  const numbers = $("grammar").value.split("\n").map((_, n) => element("div", {}, n + 1));
  $("line-numbers").replaceChildren(...numbers);
  $("line-numbers").scrollTop = $("grammar").scrollTop;
}

function showInForce() {
  const { grammar, lists } = grammarFields();
  let expected = serversGrammar ? `the server's grammar, ${serversGrammar}` : "any speech";
  if (grammar) expected = `your grammar, “${opening(grammar)}”`;
  else if (lists) expected += ", with your lists";
  $("expected").textContent = expected;
  $("no-grammar").hidden = !(grammar || lists || isSetAside);
  $("no-grammar").textContent = isSetAside ? "Use your grammar" : "Set it aside";
  $("speakers").disabled = $("relabel").disabled = hasGrammar();
}

function opening(grammar) {
  const text = grammar.replace(/#JSGF.*?;/, "").trim().replace(/\s*\n\s*/g, " / ");
  return text.length > 40 ? `${text.slice(0, 40)}…` : text;
}

$("grammar").oninput = $("lists").oninput = () => {
  clearFindings();
  useGrammar();
};
$("grammar").onscroll = () => ($("line-numbers").scrollTop = $("grammar").scrollTop);
$("no-grammar").onclick = () => {
  isSetAside = !isSetAside;
  showInForce();
};
clearFindings();
showInForce(); // a browser may have filled the box in again
