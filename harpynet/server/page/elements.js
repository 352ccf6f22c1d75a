// Whatever the server sends is put on the page as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showList(id, texts) {
  $(id).replaceChildren(...texts.map((text) => element("li", {}, text)));
}

/** As 3:07, or 1:03:07. */
export function clock(seconds) {
  return new Date(1000 * Math.floor(seconds)).toISOString().slice(11, 19).replace(/^0(0:0?)?/, "");
}
