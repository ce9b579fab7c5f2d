// The pieces that pages are made of. Strings only ever become text nodes, never markup.

import { UNKNOWN, percent } from "./format.js";

/** @typedef {Node | string | null} Content */

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Content[]} children
 */
export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) if (child !== null) node.append(child);
  return node;
}

/**
 * @param {string} dtype
 * @param {string} text
 */
export function dtypeLabel(dtype, text = dtype) {
  return element("span", { class: "dtype", "data-dtype": dtype }, text);
}

/**
 * A stacked bar with the same shares in words beside it.
 * @param {import("./api.js").Shares} shares
 */
export function shareBar(shares) {
  if (!shares) return element("span", { class: "muted" }, "not known");
  const parts = Object.entries(shares).sort((a, b) => b[1] - a[1]);
  const bar = element("span", { class: "bar", "aria-hidden": "true" });
  for (const [dtype, share] of parts) {
    bar.appendChild(element("span", { "data-dtype": dtype })).style.width = `${share * 100}%`;
  }
  const labels = parts.map(([dtype, share]) => dtypeLabel(dtype, `${dtype} ${percent(share)}`));
  return element("span", { class: "shares" }, bar, ...labels);
}

/**
 * @template Row
 * @param {string} label
 * @param {{title: string, cell: (row: Row) => Content, number?: boolean}[]} columns
 * @param {Row[]} rows
 */
export function table(label, columns, rows) {
  const classes = columns.map((column) => ({ class: column.number ? "number" : "" }));
  const titles = columns.map((column, i) => element("th", classes[i], column.title));
  const body = element("tbody", {});
  for (const row of rows) {
    const cells = columns.map(({ cell }, i) => element("td", classes[i], cell(row) || UNKNOWN));
    body.append(element("tr", {}, ...cells));
  }
  const head = element("thead", {}, element("tr", {}, ...titles));
  // Focusable, so that a keyboard can scroll a wide table.
  return element(
    "div",
    { class: "scroll", tabindex: "0", role: "region", "aria-label": label },
    element("table", { "aria-label": label }, head, body)
  );
}

/**
 * Leaves out the facts that are not known.
 * @param {[string, Content][]} facts
 */
export function factList(facts) {
  const list = element("dl", {});
  for (const [name, value] of facts) {
    if (value) list.append(element("dt", {}, name), element("dd", {}, value));
  }
  return list;
}
