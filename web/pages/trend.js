// The coverage of a model or of some of its modules, or a reason's share, by run or by version.

import { compareAddress, pageAddress } from "../lib/address.js";
import { element, muted } from "../lib/dom.js";
import { counted, percent } from "../lib/format.js";
import { BAR_COLUMN } from "../widgets/columns.js";
import { choice, input } from "../widgets/controls.js";
import { HEALTH_COLUMNS } from "../widgets/health.js";
import { buttonLink, figure, link } from "../widgets/layout.js";
import { anyRunning, pairName, runLink, trail, versionName } from "../widgets/names.js";
import { deltaLabel } from "../widgets/shares.js";
import { setbacks } from "../widgets/trend_config.js";
import { changeWords, chartPanel, fetchTrend, historyTable, steps } from "./history.js";

/** @typedef {import("../lib/documents.js").Trend} Trend */
/** @typedef {import("../lib/documents.js").Point} Point */
/** @typedef {import("../widgets/table.js").Column<import("./history.js").Step>} Column */

/**
 * Its first change, which leads to the comparison that has them all.
 * @param {Point} point that has some
 */
function changesLink({ run, changes: [first], changed_ops: total }) {
  return element("span", {}, link(compareAddress({ id: first.previous }, run), changeWords(first)),
    total > 1 && muted(`; ${counted(total - 1, "more change")}`));
}

/** @param {Trend} trend */
function summary({ points, reason }) {
  const measured = steps(points).filter(({ share }) => share !== null);
  const newest = measured[measured.length - 1];
  const [worst] = setbacks(measured);
  const changed = points.filter(({ changes }) => changes.length).pop();
  const which = newest === undefined || newest.run === points[points.length - 1].run
    ? "the newest" : "the newest with data";
  return newest && element(
    "div",
    { class: "figures" },
    figure(percent(newest.share), `in ${versionName(newest.run)}, ${which}`),
    worst && worst.before && figure(
      deltaLabel(worst.delta),
      `points, the largest ${reason ? "rise" : "drop"}: `,
      link(compareAddress(worst.before, worst.run), pairName(worst.before, worst.run))
    ),
    changed && element("p", { class: "latest" }, "The latest change of dtype is in ",
      runLink(changed.run, versionName(changed.run)), ": ", changesLink(changed))
  );
}

/** @type {Column[]} */
const CHANGES_COLUMNS = [
  {
    name: "changed_ops", title: "What changed", style: "wraps",
    cell: (point) => (point.upgrade || point.changed_ops > 0) && element(
      "span",
      { class: "items" },
      point.upgrade &&
        element("span", { class: "badge", title: `From ${point.upgrade.from}` }, point.upgrade.to),
      point.changed_ops > 0 && changesLink(point)
    ),
  },
  { name: "changes", value: ({ changes }) => changes.map(({ text }) => text).join("; ") || null },
];

/** @type {Column} */
const TENSOR_CORE_COLUMN = {
  name: "tensor_core", title: "Tensor Cores", style: "number",
  value: ({ gpu }) => gpu && gpu.tensor_core,
  cell: ({ gpu }) => gpu && percent(gpu.tensor_core),
};

/**
 * A trend follows one thing, so the choice of one hides the other.
 * @param {Trend} trend
 */
function subjectControls({ module, reason, reasons }) {
  return [
    !reason && input("module", "Module", "text", "layers.*.attn"),
    !module && choice("reason", "Reason", "none", reasons),
  ];
}

/** @returns {Promise<import("../widgets/layout.js").Page>} */
export async function trendPage() {
  const trend = await fetchTrend();
  const { model, module, reason, points } = trend;
  const subject = module || reason;
  const gpuColumns = !subject && points.some(({ gpu }) => gpu) ? [TENSOR_CORE_COLUMN] : [];
  const healthColumns = HEALTH_COLUMNS.map((column) =>
    (points.some(({ numerics }) => numerics.length) ? column : { ...column, title: undefined }));
  return {
    title: subject || model,
    trail: trail(subject && model),
    actions: [buttonLink(pageAddress("/matrix", { model }), "Ops by version")],
    live: anyRunning(points),
    content: [
      chartPanel(trend, summary(trend), subjectControls(trend)),
      historyTable(trend, [...gpuColumns, BAR_COLUMN, ...CHANGES_COLUMNS, ...healthColumns]),
    ],
  };
}
