// A model's coverage, run by run or version by version.

import { compareAddress, pageAddress } from "../lib/address.js";
import { element } from "../lib/dom.js";
import { direction, percent } from "../lib/format.js";
import { BAR_COLUMN } from "../widgets/columns.js";
import { buttonLink, figure, link } from "../widgets/layout.js";
import { anyRunning, opLink, pairName, trail, versionName } from "../widgets/names.js";
import { deltaLabel } from "../widgets/shares.js";
import { chartPanel, fetchTrend, historyTable, steps } from "./history.js";

/** @typedef {import("../lib/documents.js").Trend} Trend */
/** @typedef {import("../widgets/table.js").Column<import("./history.js").Step>} Column */

/** @param {Trend} trend */
function summary({ points }) {
  const measured = steps(points).filter(({ coverage }) => coverage.low_precision !== null);
  const newest = measured[measured.length - 1];
  const [worst] = measured.filter(({ delta }) => direction(delta) < 0)
    .sort((a, b) => Number(a.delta) - Number(b.delta));
  return newest && element(
    "div",
    { class: "figures" },
    figure(percent(newest.coverage.low_precision), `in ${versionName(newest.run)}, the newest`),
    worst && worst.before && figure(
      deltaLabel(worst.delta),
      "points, the largest drop: ",
      link(compareAddress(worst.before, worst.run), pairName(worst.before, worst.run))
    )
  );
}

/** @type {Column} */
const CHANGES_COLUMN = {
  name: "changed_ops", title: "What changed",
  cell: ({ run, upgrade, changes, changed_ops: total }) => (upgrade || total > 0) && element(
    "span",
    { class: "items" },
    upgrade && element("span", { class: "badge", title: `From ${upgrade.from}` }, upgrade.to),
    total === 1 && opLink(changes[0].op, run.model),
    total > 1 && link(compareAddress({ id: changes[0].previous }, run), `dtypes of ${total} ops`)
  ),
};

/** @type {Column} */
const TENSOR_CORE_COLUMN = {
  name: "tensor_core", title: "Tensor Cores", style: "number",
  value: ({ gpu }) => gpu && gpu.tensor_core,
  cell: ({ gpu }) => gpu && percent(gpu.tensor_core),
};

/** @returns {Promise<import("../widgets/layout.js").Page>} */
export async function trendPage() {
  const trend = await fetchTrend();
  const { model, points } = trend;
  const gpuColumns = points.some(({ gpu }) => gpu) ? [TENSOR_CORE_COLUMN] : [];
  return {
    title: model,
    trail: trail(),
    actions: [buttonLink(pageAddress("/matrix", { model }), "Ops by version")],
    live: anyRunning(points),
    content: [
      chartPanel(trend, summary(trend)),
      historyTable(trend, [...gpuColumns, BAR_COLUMN, CHANGES_COLUMN]),
    ],
  };
}
