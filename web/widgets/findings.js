// Findings and reasons, as the pages of a run and of a comparison show them.

import { element, muted } from "../lib/dom.js";
import { basisName, capitalized, percent, scaled } from "../lib/format.js";
import { moduleLink } from "./names.js";

/** @typedef {import("../lib/documents.js").Finding} Finding */

// They explain a row, and ask for no change.
const QUIET_REASONS = ["policy", "unknown"];
const PATH_PARTS_SHOWN = 2;

/**
 * @param {string} reason
 * @param {string} text
 */
export function reasonLabel(reason, text = reason) {
  if (QUIET_REASONS.includes(reason)) return element("span", { class: "reason muted" }, text);
  return element("span", { class: "reason badge" }, text);
}

/** @param {Finding} finding */
export function findingKey({ reason, op, module, file, line }) {
  return JSON.stringify([reason, op, module, file, line]);
}

/**
 * The end of the file's path. All of it is in the tooltip and in the CSV.
 * @param {string | null} file
 * @param {number | null} line
 */
function sourceLine(file, line) {
  if (!file) return null;
  const place = line === null ? file : `${file}:${line}`;
  const inPackage = /\/(?:site|dist)-packages\/(.*)/s.exec(place);
  const parts = inPackage ? inPackage[1].split("/") : place.split("/").slice(-PATH_PARTS_SHOWN);
  return element("code", { title: place },
    parts.flatMap((part, i) => [i > 0 && "/", i > 0 && element("wbr", {}), part]));
}

/**
 * A module, a line, and the user's line that led there, as far as each is known.
 * @param {import("../lib/documents.js").Place} place
 * @param {string | null} href of the run's page that selects the module
 */
export function placeParts({ module, file, line, caller_file: caller, caller_line: from }, href) {
  return [
    module && href && moduleLink(module, href),
    sourceLine(file, line),
    caller && element("span", {}, muted("called from "), sourceLine(caller, from)),
  ];
}

/** @param {string} text in which backquotes enclose code */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? element("code", {}, part) : part));
}

/** @param {Finding} finding */
function shareCell({ share, basis, bytes_per_step: bytes }) {
  const perStep = basis === "bytes" && bytes !== null && muted(`(${scaled(bytes, "B")}/step)`);
  const size = element("strong", {}, percent(share));
  return [element("span", {}, size, muted(` of ${basisName(basis)}`)), " ", perStep];
}

/**
 * @template {Finding} Row
 * @param {(row: Row, module: string) => string} moduleAddress of the run's page that selects it
 * @returns {import("./table.js").Column<Row>[]}
 */
export function findingColumns(moduleAddress) {
  /** @param {Row} row */
  const place = (row) =>
    placeParts(row, row.module && moduleAddress(row, row.modules[0] || row.module))
      .flatMap((part) => [part, " "]);
  return [
    { name: "share", title: "Share", style: "lines", cell: shareCell },
    { name: "basis" },
    {
      name: "reason", title: "Reason", style: "lines",
      cell: ({ reason, op }) =>
        [reasonLabel(reason), " ", op && element("code", { class: "op muted", title: op }, op)],
    },
    { name: "op" },
    {
      name: "module", title: "Where", style: "lines place",
      cell: (row) => (row.module || row.file ? place(row) : null),
    },
    { name: "modules", value: ({ modules }) => JSON.stringify(modules) },
    ...["file", "line", "dtype", "calls", "flops", "bytes", "bytes_per_step"]
      .map((name) => ({ name })),
    {
      name: "cause", title: "Cause and remedy", style: "lines prose",
      cell: ({ cause, cost, advice }) => [
        element("p", {}, cause), " ",
        cost && element("p", {}, element("b", {}, "Cost: "), `${capitalized(cost)}. `),
        element("p", {}, element("b", {}, "Remedy: "), withCode(advice)),
      ],
    },
    ...["advice", "kind", "caller_file", "caller_line", "first_step", "time_share", "memory_bytes"]
      .map((name) => ({ name })),
  ];
}
