// Dtypes, shares and changes. Words or a shape always stand beside the colour.

import { parameter } from "../lib/address.js";
import { element, muted, spoken } from "../lib/dom.js";
import { UNKNOWN, basisName, direction, percent, pointsText } from "../lib/format.js";

/** @typedef {import("../lib/documents.js").Shares} Shares */

/** From narrow to wide, so that low precision starts at the same edge of every bar. */
export const DTYPES =
  ["fp4", "fp8", "fp16", "bf16", "tf32", "fp32", "fp64", "int8", "int", "other", "unknown"];

/** @type {Record<string, string>} */
export const CHANGE_SIGNS =
  { widened: "▼", narrowed: "▲", switched: "⇄", added: "+", removed: "−", new: "+", fixed: "✓" };

/**
 * What coverage is a share of, such as "of FLOPs in low precision".
 * @param {string | null} basis
 */
export function ofMeasure(basis) {
  const part = measuresReason()
    ? `with the reason ${parameter("reason")}`
    : `in ${parameter("dtype") || "low precision"}`;
  return `of ${basis ? basisName(basis) : "work"} ${part}`;
}

/** @param {import("../lib/documents.js").Coverage} coverage */
export function sharesOf(coverage) {
  return coverage.basis && coverage[coverage.basis];
}

/** @param {Shares} shares */
function ordered(shares) {
  return Object.entries(shares || {}).sort(([a], [b]) => DTYPES.indexOf(a) - DTYPES.indexOf(b));
}

/**
 * @param {[string, number][]} parts
 * @param {(share: number) => string} print
 */
function partTexts(parts, print = percent) {
  return parts.map(([dtype, share]) => (parts.length > 1 ? `${dtype} ${print(share)}` : dtype));
}

/** @param {Shares} shares */
export function sharesText(shares) {
  return shares && partTexts(ordered(shares)).join(", ");
}

/**
 * For a CSV, with the shares in full.
 * @param {Shares} shares
 */
export function sharesValue(shares) {
  return shares && partTexts(ordered(shares), String).join(", ");
}

/**
 * @param {string} dtype
 * @param {string} text
 */
export function dtypeLabel(dtype, text = dtype) {
  return element("span", { class: "dtype", "data-dtype": dtype }, text);
}

/**
 * A label for each dtype that occurs.
 * @param {Shares[]} shown
 */
export function dtypeLegend(shown) {
  return DTYPES.filter((dtype) => shown.some((shares) => shares && shares[dtype]))
    .map((dtype) => dtypeLabel(dtype));
}

/** @param {Shares} shares */
export function dtypeLabels(shares) {
  const parts = ordered(shares);
  return element("span", { class: "dtypes" },
    partTexts(parts).flatMap((text, i) => [i > 0 && " ", dtypeLabel(parts[i][0], text)]));
}

/**
 * @param {number} share
 * @param {import("../lib/dom.js").Attributes} attributes
 */
function segment(share, attributes) {
  const node = element("span", attributes);
  node.style.width = `${share * 100}%`;
  return node;
}

/**
 * For the eye alone: whoever shows it also gives the shares in words.
 * @param {Shares} shares
 * @param {number} length how much of the bar they fill together
 */
export function stackedBar(shares, length = 1) {
  const segments = ordered(shares).map(([dtype, share]) =>
    segment(share * length, { "data-dtype": dtype }));
  return element("span", { class: "bar", "aria-hidden": "true" }, segments);
}

/** @param {Shares} shares */
export function shareBar(shares) {
  if (!shares) return muted("not known");
  return element("span", { class: "shares" }, stackedBar(shares), dtypeLabels(shares));
}

/**
 * A share, with a bar in the colour of the dtype that it is of.
 * @param {number | null} share
 * @param {string} dtype
 */
export function meter(share, dtype) {
  if (share === null) return null;
  return element("span", { class: "meter" }, percent(share), stackedBar({ [dtype]: share }));
}

/** Whether the shares on the page are of a reason for wide work, and so are not coverage. */
export function measuresReason() {
  return Boolean(parameter("reason"));
}

/**
 * The name of a change's colour. When a wide dtype or a reason is measured, less of it is better.
 * @param {number | null} delta
 */
export function tone(delta) {
  const measuresWide = ["fp32", "fp64"].includes((parameter("dtype") || "").toLowerCase());
  return Number(delta) < 0 === (measuresWide || measuresReason()) ? "better" : "worse";
}

/**
 * A change in percentage points.
 * @param {number | null} delta
 */
export function deltaLabel(delta) {
  if (!direction(delta) || delta === null) return muted(delta === null ? UNKNOWN : "0.0");
  return element("span", { class: tone(delta) },
    element("span", { class: "sign", "aria-hidden": "true" }, delta < 0 ? "▼" : "▲"),
    spoken(delta < 0 ? "down " : "up "), pointsText(delta));
}

/**
 * A change, with a bar that goes left for a loss and right for a gain.
 * @param {number | null} delta
 * @param {number} largest
 */
export function deltaMeter(delta, largest) {
  const size = direction(delta) ? Math.abs(Number(delta)) / largest / 2 : 0;
  const bar = element("span", { class: "diverging", "aria-hidden": "true" },
    segment(size, { class: `${tone(delta)} ${Number(delta) < 0 ? "down" : "up"}` }));
  return element("span", { class: "meter" }, deltaLabel(delta), bar);
}

/**
 * @param {string} change
 * @param {import("../lib/dom.js").Content} words
 */
export function changeLabel(change, words = change) {
  if (change === "same") return muted(words);
  return element("span", { class: `badge ${change}` },
    element("span", { class: "sign", "aria-hidden": "true" }, CHANGE_SIGNS[change]), words);
}
