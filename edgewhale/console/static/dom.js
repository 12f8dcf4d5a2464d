// Everything on the page is built from text nodes, so nothing that a node or a person says is markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

// Leaving alone what has not changed keeps clicks, text selection and screen readers steady.
export function fill(element, children) {
  const same = children.length === element.childNodes.length
    && children.every((child, i) => child.isEqualNode(element.childNodes[i]));
  if (!same) element.replaceChildren(...children);
}

export const seconds = (iso) => Date.parse(iso) / 1000;
export const clock = (moment) => new Date(moment * 1000).toISOString().slice(11, 19);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const words = (code) => code.replaceAll("_", " ");
export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

export function duration(s) {
  if (s < 60) return `${Math.floor(s)} s`;
  const minutes = Math.floor(s / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
