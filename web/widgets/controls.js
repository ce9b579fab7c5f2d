// Inputs that each stand for one parameter of the address. app.js makes a change to one take hold.

import { here, parameter } from "../lib/address.js";
import { element } from "../lib/dom.js";
import { BASIS_NAMES } from "../lib/format.js";

/** @typedef {import("../lib/dom.js").Content} Content */

const MEASURED_DTYPES = ["fp16", "bf16", "fp8", "fp4", "tf32", "fp32", "fp64"];

/**
 * @param {string} label
 * @param {HTMLInputElement | HTMLSelectElement} control
 */
function field(label, control) {
  const attributes = { class: `field ${control.type}`, "data-key": control.name };
  control.setAttribute("aria-label", label);
  return element("label", attributes, element("span", {}, label), control);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string} unset what it means to choose nothing
 * @param {string[]} values
 * @param {Record<string, string>} titles for the values that do not speak for themselves
 * @param {string} chosen
 */
export function choice(name, label, unset, values, titles = {}, chosen = parameter(name) || "") {
  const names = new Map([["", unset], ...Object.entries(titles)]);
  const options = [...new Set(["", ...values, chosen])].map((value) =>
    element("option", { value, selected: value === chosen }, names.get(value) || value));
  return field(label, element("select", { name }, options));
}

/**
 * @param {string} name
 * @param {string} label
 * @param {"search" | "text" | "date"} type
 * @param {string} placeholder
 */
export function input(name, label, type, placeholder = type === "search" ? label : "") {
  const attributes = { name, type, placeholder, autocomplete: "off", spellcheck: "false" };
  // A year that is half typed is then not valid, and does not take hold.
  const min = type === "date" && "1970-01-01";
  return field(label, element("input", { ...attributes, min, value: parameter(name) || "" }));
}

/**
 * Links that choose one of a few views.
 * @param {string} name
 * @param {string} label
 * @param {Record<string, string>} titles by value; "" is the default
 */
export function tabs(name, label, titles) {
  const chosen = Object.keys(titles).find((value) => value === parameter(name)) || "";
  const links = Object.entries(titles).map(([value, title]) => element("a", {
    href: here({ [name]: value, cursor: null }), "aria-current": value === chosen && "true",
  }, title));
  return element("span", { class: "tabs", role: "group", "aria-label": label }, links);
}

/**
 * @param {string[]} filters the parameters that "Clear" removes
 * @param {Content[]} controls
 */
export function toolbar(filters, ...controls) {
  const cleared = here(Object.fromEntries([...filters, "cursor"].map((name) => [name, null])));
  const clear = filters.some(parameter) && element("a", { href: cleared }, "Clear filters");
  return element("div", { class: "toolbar", "data-key": "toolbar" }, controls, clear);
}

export function measureControls() {
  return [
    choice("dtype", "Measure", "low precision", MEASURED_DTYPES),
    choice("basis", "Basis", "automatic", Object.keys(BASIS_NAMES), BASIS_NAMES),
  ];
}

/**
 * Whether every word of the search `name` is in one of the texts.
 * @param {string} name
 * @param {(string | null)[]} texts
 */
export function matchesSearch(name, ...texts) {
  const text = texts.join(" ").toLowerCase();
  return (parameter(name) || "").toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/**
 * @param {string} name
 * @param {string[]} values any of them may be the one chosen
 */
export function matchesChoice(name, ...values) {
  return [null, ...values].includes(parameter(name));
}
