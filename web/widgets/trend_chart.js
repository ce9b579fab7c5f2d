// The chart of a trend: coverage as a line, over a strip of each point's dtypes.

import { element } from "../lib/dom.js";
import { chartFigure } from "./chart.js";
import { dtypeLegend } from "./shares.js";
import { configuration } from "./trend_config.js";

/**
 * @typedef {object} ChartPoint
 * @property {string[]} label its lines on the axis
 * @property {string[]} description the lines of its tooltip
 * @property {number | null} share
 * @property {import("../lib/documents.js").Shares} shares
 * @property {number | null} delta
 * @property {string | null} upgrade what the framework became
 * @property {boolean} hasChanged whether an op, a class or a module changed its dtype
 * @property {boolean} isUnhealthy
 * @property {string[]} marks the run's, such as "incomplete"
 * @property {string} href
 */

/** @param {ChartPoint[]} points */
function legend(points) {
  const marks = new Set(points.flatMap((point) => (point.share === null ? [] : point.marks)));
  return [
    ...dtypeLegend(points.map(({ shares }) => shares)),
    points.some((point) => point.hasChanged) &&
      element("span", {}, element("span", { class: "caution" }, "◆"), " dtypes changed"),
    points.some((point) => point.isUnhealthy) &&
      element("span", {}, element("span", { class: "worse" }, "◯"), " unhealthy"),
    points.some((point) => point.upgrade) && element("span", {}, "┆ framework changed"),
    marks.size > 0 && element("span", {}, `○ ${[...marks].join(", ")}`),
  ];
}

/**
 * @param {string} label
 * @param {ChartPoint[]} points at least one
 */
export function trendChart(label, points) {
  return chartFigure({
    label,
    drawing: { stops: points },
    configure: configuration,
    legend: legend(points),
    help: "Click a point to compare it with the one before, or use the arrow keys and Enter.",
  });
}
