// What a model's trends and an op's history have in common: the question, the chart and the table.

import { carried, compareAddress, runAddress } from "../lib/address.js";
import { fetchAllPages, fetchDocument } from "../lib/api.js";
import { element } from "../lib/dom.js";
import {
  counted, direction, joined, localDay, localTime, percent, pointsText,
} from "../lib/format.js";
import {
  BASIS_COLUMN, COVERAGE_COLUMN, CSV_COLUMNS, RUN_COLUMN, STARTED_COLUMN, VERSION_COLUMN,
} from "../widgets/columns.js";
import { choice, tabs } from "../widgets/controls.js";
import { filterBar, loadFrameworks, pager, runFilters } from "../widgets/filters.js";
import { panel } from "../widgets/layout.js";
import { markNames, versionName } from "../widgets/names.js";
import { deltaLabel, ofMeasure, sharesOf, sharesText } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";
import { trendChart } from "../widgets/trend_chart.js";

/** @typedef {import("../lib/documents.js").Trend} Trend */
/** @typedef {import("../lib/documents.js").Point} Point */
/** @typedef {Point & {before: import("../lib/documents.js").Run | null}} Step */

function question() {
  return { ...runFilters(), ...carried("model", "op", "module", "reason", "by", "phase") };
}

/** @returns {Promise<Trend>} */
export async function fetchTrend() {
  await loadFrameworks();
  return fetchDocument("/trend", { ...question(), ...carried("limit", "cursor") });
}

/**
 * Gives each point the run that its change is from: the last one with data.
 * @param {Point[]} points
 * @returns {Step[]}
 */
export function steps(points) {
  /** @type {Step["before"]} */
  let before = null;
  return points.map((point) => {
    const step = { ...point, before: point.delta === null ? null : before };
    if (point.share !== null) before = point.run;
    return step;
  });
}

/** @param {import("../lib/documents.js").DtypeChange} change */
export function changeWords({ text }) {
  return text.replace(" -> ", " → ");
}

/** @param {Step} step */
function changeText({ delta, before }) {
  if (delta === null || !before) return null;
  const size = `${delta < 0 ? "Down" : "Up"} ${pointsText(delta)} points from`;
  return `${direction(delta) ? size : "The same as"} ${versionName(before)}`;
}

/**
 * @param {Step} step
 * @param {string | null} basis of its share
 * @returns {import("../widgets/trend_chart.js").ChartPoint}
 */
function chartPoint(step, basis) {
  const { run, coverage, share, delta, before, upgrade, changes, changed_ops: changed } = step;
  const description = [
    joined([versionName(run), run.version && run.name], ": "),
    joined([localTime(run.started), ...markNames(step)], ", "),
    share === null ? "No data" : `${percent(share)} ${ofMeasure(basis)}`,
    step.numerics.length > 0 && `Unhealthy: ${step.numerics.join(", ")}`,
    changeText(step),
    changed > 0 && changeWords(changes[0]),
    changed > 1 && `and ${counted(changed - 1, "more change")} of dtype`,
    upgrade && `${upgrade.from} → ${upgrade.to}`,
  ];
  const shares = sharesOf(coverage);
  return {
    label: [versionName(run), localDay(run.started)],
    description: [...description, sharesText(shares)].flatMap((line) => line || []),
    share, shares, delta,
    upgrade: upgrade && upgrade.to,
    hasChanged: changed > 0,
    isUnhealthy: step.numerics.length > 0,
    marks: markNames(step),
    href: before ? compareAddress(before, run) : runAddress(run),
  };
}

/**
 * @param {Trend} trend
 * @param {import("../lib/dom.js").Content} summary
 * @param {import("../lib/dom.js").Content[]} controls the page's own
 */
export function chartPanel({ points, basis, by, next, reason }, summary, controls = []) {
  const title = `Share ${ofMeasure(basis)}`;
  const noun = by === "version" ? "version" : "run";
  const phase = !reason && choice("phase", "Phase", "any", ["forward", "backward", "optimizer"]);
  const advice = points.length
    ? `None of these runs ${reason ? "could show it" : "has such work"}. Choose another basis` +
      `${reason ? "" : " or phase"}.`
    : "No run matches. Clear the filters to see them all.";
  return panel(
    {
      name: "points",
      title,
      note: counted(points.length, noun),
      action: tabs("by", "One point for each", { "": "By run", version: "By version" }),
    },
    filterBar([...controls, phase], ["module", "reason", "phase"]),
    summary,
    points.some(({ share }) => share !== null)
      ? trendChart(title, steps(points).map((step) => chartPoint(step, basis)))
      : element("p", { class: "empty" }, advice),
    pager("cursor", next, "points")
  );
}

/** @type {import("../widgets/table.js").Column<Step>} */
const SHARE_COLUMN = {
  name: "share", title: "Share", style: "number",
  cell: ({ share }) => element("strong", {}, percent(share)),
};

/** @type {import("../widgets/table.js").Column<Step>} */
const CHANGE_COLUMN = {
  name: "delta", title: "Change", style: "number",
  cell: ({ run, before, delta }) => before && element("a", {
    class: "change",
    href: compareAddress(before, run),
    title: `Compare with ${versionName(before)}`,
  }, deltaLabel(delta)),
};

/**
 * The chart's points as a table, newest first.
 * @param {Trend} trend
 * @param {import("../widgets/table.js").Column<Step>[]} own the page's own columns
 */
export function historyTable({ points, reason }, own) {
  const allRows = async () => (await fetchAllPages("/trend", question()))
    .flatMap((page) => steps(page.points).reverse());
  return points.length > 0 && tablePanel({
    name: "history",
    title: "History",
    rows: steps(points).reverse(),
    allRows,
    key: ({ run }) => run.id,
    columns: [
      VERSION_COLUMN, RUN_COLUMN, STARTED_COLUMN, reason ? SHARE_COLUMN : COVERAGE_COLUMN,
      { ...BASIS_COLUMN, title: "" }, CHANGE_COLUMN, ...own, ...CSV_COLUMNS,
    ],
  });
}
