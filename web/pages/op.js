// One op's history in a model.

import { compareAddress, parameter } from "../lib/address.js";
import { element, muted } from "../lib/dom.js";
import { count, scaled } from "../lib/format.js";
import { BAR_COLUMN } from "../widgets/columns.js";
import { isFiltered } from "../widgets/filters.js";
import { link } from "../widgets/layout.js";
import { anyRunning, runLink, trail, versionName } from "../widgets/names.js";
import { dtypeLabel, shareBar, sharesOf } from "../widgets/shares.js";
import { chartPanel, fetchTrend, historyTable } from "./history.js";

/** @typedef {import("../lib/documents.js").Point} Point */
/** @typedef {import("../widgets/table.js").Column<Point>} Column */

/** @param {string[]} dtypes */
function dtypeList(dtypes) {
  return dtypes.flatMap((dtype, i) => [i > 0 && " + ", dtypeLabel(dtype)]);
}

/** @param {import("../lib/documents.js").Trend} trend */
function firstChange({ points, next, first_change: change }) {
  const subject = next || parameter("cursor") || isFiltered() ? "In these runs it" : "It";
  const point = change && points.find(({ run }) => run.id === change.run);
  if (!change || !point) {
    const ran = points.filter(({ dtypes = [] }) => dtypes.length);
    return ran.length > 1 && element("p", { class: "lead" }, `${subject} kept its dtypes.`);
  }
  return element(
    "p",
    { class: "lead" },
    `${subject} first changed dtype in `, runLink(point.run, versionName(point.run)),
    ", from ", dtypeList(change.from), " to ", dtypeList(change.to), ". ",
    link(compareAddress({ id: change.previous }, point.run), "See what else changed")
  );
}

/**
 * For each step, so that runs of different lengths compare.
 * @param {"calls" | "flops" | "bytes"} name
 * @param {string} title
 * @param {(amount: number | null) => string} print
 * @returns {Column[]}
 */
function amountColumns(name, title, print) {
  /** @param {Point} point */
  const total = ({ ops = [] }) => (ops.length && ops.every((op) => op[name] !== null)
    ? ops.reduce((sum, op) => sum + Number(op[name]), 0) : null);
  /** @param {Point} point */
  const perStep = (point) =>
    (point.run.steps && total(point) !== null ? Number(total(point)) / point.run.steps : null);
  /** @param {Point} point */
  const cell = (point) => (perStep(point) === null
    ? total(point) !== null && [print(total(point)), muted(" in all")]
    : print(perStep(point)));
  return [
    { name: `${name}_per_step`, title: `${title}/step`, style: "number", value: perStep, cell },
    { name, value: total },
  ];
}

/** @type {Column} */
const DTYPES_COLUMN = {
  ...BAR_COLUMN,
  name: "dtypes",
  value: ({ dtypes = [] }) => dtypes.join(" "),
  cell: ({ coverage, dtypes = [] }) => {
    if (sharesOf(coverage)) return shareBar(sharesOf(coverage));
    return dtypes.length ? dtypeList(dtypes) : muted("did not run");
  },
};

/** @returns {Promise<import("../widgets/layout.js").Page>} */
export async function opPage() {
  if (!parameter("op")) throw new Error("the address names no op; choose one in a run's table");
  const trend = await fetchTrend();
  return {
    title: `${trend.op}`,
    trail: trail(trend.model),
    live: anyRunning(trend.points),
    content: [
      chartPanel(trend, firstChange(trend)),
      historyTable(trend, [
        DTYPES_COLUMN,
        ...amountColumns("calls", "Calls", count),
        ...amountColumns("flops", "FLOPs", scaled),
        ...amountColumns("bytes", "Bytes", (bytes) => scaled(bytes, "B")),
      ]),
    ],
  };
}
