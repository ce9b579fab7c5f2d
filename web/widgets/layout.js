// The frames that pages are made of.

import { element } from "../lib/dom.js";

/** @typedef {import("../lib/dom.js").Content} Content */

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {Content[]} [aside] beside the title
 * @property {Content[]} [trail] links to the pages above it
 * @property {Content[]} [actions]
 * @property {Content[]} content
 * @property {boolean} [live] whether to ask again for its data
 */

/**
 * @param {string} href
 * @param {Content[]} content
 */
export function link(href, ...content) {
  return element("a", { href }, content);
}

/**
 * @param {string} href
 * @param {string} text
 */
export function buttonLink(href, text) {
  return element("a", { href, class: "button", "data-key": text }, text);
}

/**
 * @param {{name: string, title: string, note?: Content, action?: Content}} head
 * @param {Content[]} content
 */
export function panel({ name, title, note, action }, ...content) {
  return element(
    "section",
    { class: "panel", id: name, "data-key": name },
    element("header", {},
      element("h2", { tabindex: "-1" }, title),
      element("p", { class: "muted", "aria-live": "polite" }, note),
      action),
    content
  );
}

/**
 * Panels side by side, where there is room.
 * @param {string} name
 * @param {Content[]} panels
 */
export function row(name, ...panels) {
  return panels.some(Boolean) && element("div", { class: `row ${name}`, "data-key": name }, panels);
}

/**
 * @param {string} label
 * @param {Content[]} sentences
 */
export function warnings(label, sentences) {
  return sentences.length > 0 && element("div", { class: "warning", "data-key": label },
    element("strong", {}, label),
    element("ul", {}, sentences.map((sentence) => element("li", {}, sentence))));
}

/**
 * Leaves out the facts that are not known.
 * @param {[string, Content | Content[]][]} facts
 */
export function factList(facts) {
  const known = facts.filter(([, value]) => value);
  return element("dl", { class: "facts" }, known.map(([name, value]) =>
    element("div", { "data-key": name }, element("dt", {}, name), element("dd", {}, value))));
}

/**
 * A large number with its caption.
 * @param {Content} number
 * @param {Content[]} caption
 */
export function figure(number, ...caption) {
  return element("p", { class: "figure" }, element("strong", {}, number), " ",
    element("span", {}, caption));
}
