// A titled table that sorts by its address, and that can be downloaded as CSV.

import { here, parameter } from "../lib/address.js";
import { downloadCsv } from "../lib/csv.js";
import { element, muted } from "../lib/dom.js";
import { UNKNOWN, counted } from "../lib/format.js";
import { panel } from "./layout.js";

/** @typedef {import("../lib/dom.js").Content} Content */
/** @typedef {import("../lib/csv.js").Value} Value */

/**
 * A column with no title is only in the CSV, and one with no name is only on the screen.
 * @template Row
 * @typedef {object} Column
 * @property {string} [name] heads it in the CSV, and stands for it in the address
 * @property {string} [title]
 * @property {(row: Row) => Value} [value] sorts, and fills the CSV; by default the member `name`
 * @property {(row: Row) => Content | Content[]} [cell] by default the value
 * @property {Content} [heading] in place of the title
 * @property {string} [style] classes, such as "number", or "wide-only" to drop it on a phone
 */

/**
 * @template Row
 * @typedef {object} Table
 * @property {string} name in the address, and of the CSV file
 * @property {string} title
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows
 * @property {(row: Row) => string} key tells a row from the others across updates
 * @property {(row: Row) => Content} [detail] opens below the row
 * @property {Content} [note]
 * @property {Content} [controls]
 * @property {Content} [chart] of the rows, above them
 * @property {Content | Content[]} [empty] what to do when there are no rows
 * @property {Content} [footer]
 * @property {number} [shown] how many rows to show until the reader asks for all; may be 0
 * @property {boolean} [keepsOrder]
 * @property {boolean} [sampled] whether its counts are scaled estimates, which the CSV then says
 * @property {() => Promise<Row[]>} [allRows] for the CSV, where `rows` is one page of them
 */

const ROWS_SHOWN = 100;
const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 * @returns {Value}
 */
function valueOf({ name = "", value }, row) {
  return value ? value(row) : /** @type {Record<string, Value>} */ (row)[name];
}

/** @param {Value} value */
function isKnown(value) {
  return value !== null && value !== undefined;
}

/**
 * What is not known comes last in both directions.
 * @template Row
 * @param {Table<Row>} table
 */
function sortedRows({ name, columns, rows, keepsOrder }) {
  const order = parameter(`${name}.sort`) || "";
  const column = columns.find((each) => each.name === order.replace(/^-/, ""));
  if (!column || keepsOrder) return rows;
  const sign = order.startsWith("-") ? -1 : 1;
  return [...rows].sort((first, second) => {
    const [a, b] = [valueOf(column, first), valueOf(column, second)];
    if (!isKnown(a) || !isKnown(b)) return Number(isKnown(b)) - Number(isKnown(a));
    return sign * (typeof a === "number" ? a - Number(b) : collator.compare(`${a}`, `${b}`));
  });
}

/**
 * @template Row
 * @param {Table<Row>} table
 * @param {Column<Row>} column
 */
function headCell(table, { name, title, heading, style = "" }) {
  const attributes = { scope: "col", class: style };
  if (!name || table.keepsOrder) return element("th", attributes, heading || title);
  const sort = `${table.name}.sort`;
  const order = parameter(sort);
  // A third click gives the table its own order back.
  const cycle = style.includes("number") ? [`-${name}`, name] : [name, `-${name}`];
  const next = cycle[cycle.indexOf(order || "") + 1];
  const state = order === name ? "ascending" : order === `-${name}` && "descending";
  const link = element("a", { href: here({ [sort]: next }), title: "Sort" }, title);
  return element("th", { ...attributes, "aria-sort": state }, link);
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 */
function bodyCell(column, row) {
  const value = valueOf(column, row);
  const content = column.cell ? column.cell(row) : isKnown(value) && `${value}`;
  const attributes = { class: column.style, "data-column": column.name };
  return element("td", attributes, content || muted(UNKNOWN));
}

/**
 * @template Row
 * @param {Table<Row>} table
 * @param {Row[]} rows
 */
function grid(table, rows) {
  const columns = table.columns.filter((column) => column.title);
  const head = element("tr", {}, columns.map((column) => headCell(table, column)));
  const body = rows.flatMap((row) => {
    const cells = columns.map((column) => bodyCell(column, row));
    const detail = table.detail && table.detail(row);
    return [
      element("tr", { "data-key": table.key(row) }, cells),
      detail && element("tr", { class: "detail" },
        element("td", { colspan: `${columns.length}` }, detail)),
    ];
  });
  // Focusable, so that a keyboard can scroll a wide table.
  return element(
    "div",
    { class: "scroll", tabindex: "0", role: "group", "aria-label": table.title },
    element("table", { "aria-label": table.title },
      element("thead", {}, head), element("tbody", {}, body))
  );
}

/**
 * @template Row
 * @param {Table<Row>} table
 * @param {Row[]} rows
 */
function csvButton({ name, title, columns, allRows, sampled }, rows) {
  const named = columns.filter((column) => column.name);
  if (sampled) named.push({ name: "sampled", value: () => "yes" });
  const button = element("button", { type: "button", "aria-label": `${title} as CSV` }, "CSV");
  button.onclick = async () => {
    const all = allRows ? await allRows() : rows;
    const lines = all.map((row) => named.map((column) => valueOf(column, row)));
    downloadCsv(`ampprof-${name}`, [named.map((column) => column.name), ...lines]);
  };
  return button;
}

/**
 * @template Row
 * @param {Table<Row>} table
 */
export function tablePanel(table) {
  const { name, title, note, controls, chart, empty, footer, shown = ROWS_SHOWN } = table;
  const rows = sortedRows(table);
  const showsAll = Boolean(parameter(`${name}.all`));
  const visible = showsAll ? rows : rows.slice(0, shown);
  const fewer = shown ? `Show the first ${shown}` : "Hide the rows";
  const more = rows.length > shown && element(
    "footer",
    {},
    element("a", { href: here({ [`${name}.all`]: showsAll ? null : "1" }) },
      showsAll ? fewer : `Show all ${counted(rows.length, "row")}`)
  );
  return panel(
    { name, title, note, action: csvButton(table, rows) },
    controls,
    chart,
    visible.length > 0 && grid(table, visible),
    !rows.length && element("p", { class: "empty" }, empty),
    more,
    footer
  );
}
