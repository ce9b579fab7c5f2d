// What Chart.js is told to draw for a trend.

import { direction, pointsText } from "../lib/format.js";
import {
  FONT_SIZE, LINE_MAX, axisStyle, canvasFont, clipped, colour, commonOptions, labeller,
} from "./chart_parts.js";
import { DTYPES, measuresReason, tone } from "./shares.js";

/** @typedef {import("./trend_chart.js").ChartPoint} ChartPoint */

const AXIS_LABEL_MAX = 16;
const SETBACKS_LABELLED = 5;
const DIAMOND_SIZE = 5;
const RING_RADIUS = 8;

/** The direction that is marked: a fall of coverage, or a rise of a reason. */
function setbackSign() {
  return measuresReason() ? 1 : -1;
}

/** @param {{delta: number | null}} point */
function isSetback({ delta }) {
  return direction(delta) * setbackSign() > 0;
}

/**
 * The largest first.
 * @template {{delta: number | null}} Point
 * @param {Point[]} points
 */
export function setbacks(points) {
  return points.filter(isSetback)
    .sort((a, b) => Math.abs(Number(b.delta)) - Math.abs(Number(a.delta)));
}

/**
 * Marks framework changes with a dashed line, changes of dtype with a diamond above the strip,
 * unhealthy runs with a ring, and the largest setbacks with their size.
 */
const annotations = {
  id: "annotations",
  /** @type {(chart: any, _: unknown, options: {points: ChartPoint[]}) => void} */
  beforeDatasetsDraw(chart, _, options) {
    const { ctx, scales, chartArea } = chart;
    const write = labeller(chart);
    const placed = options.points.map((point, i) =>
      ({ ...point, x: scales.x.getPixelForValue(i), y: scales.y.getPixelForValue(point.share) }));
    ctx.save();
    ctx.font = canvasFont();
    ctx.fillStyle = ctx.strokeStyle = colour("muted");
    ctx.setLineDash([4, 4]);
    for (const { upgrade, x } of placed) {
      if (!upgrade) continue;
      ctx.beginPath();
      ctx.moveTo(x, chartArea.top - FONT_SIZE / 2);
      ctx.lineTo(x, scales.y.bottom);
      ctx.stroke();
      write(clipped(upgrade, LINE_MAX), x, chartArea.top - FONT_SIZE);
    }
    ctx.fillStyle = colour("caution");
    const y = scales.strip.getPixelForValue(1) - DIAMOND_SIZE - 2;
    for (const { x } of placed.filter((point) => point.hasChanged)) {
      const size = DIAMOND_SIZE;
      ctx.fill(new Path2D(`M${x - size} ${y} l${size} ${-size} ${size} ${size} ${-size} ${size}z`));
    }
    ctx.setLineDash([]);
    ctx.strokeStyle = colour("worse");
    ctx.lineWidth = 2;
    for (const point of placed.filter(({ isUnhealthy, share }) => isUnhealthy && share !== null)) {
      ctx.beginPath();
      ctx.arc(point.x, point.y, RING_RADIUS, 0, 2 * Math.PI);
      ctx.stroke();
    }
    ctx.fillStyle = colour(tone(setbackSign()));
    for (const point of setbacks(placed).slice(0, SETBACKS_LABELLED)) {
      const below = point.y + 2 * FONT_SIZE;
      write(`${measuresReason() ? "+" : "−"}${pointsText(Number(point.delta))}`, point.x,
        below < scales.y.bottom && !measuresReason() ? below : point.y - FONT_SIZE);
    }
    ctx.restore();
  },
};

/** @param {ChartPoint[]} points */
function coverageLine(points) {
  const colours = points.map((point) =>
    colour(isSetback(point) ? tone(setbackSign()) : "text"));
  const fills = points.map((point, i) => (point.marks.length ? colour("panel") : colours[i]));
  /** @param {{chart: {width: number}, dataIndex: number}} context */
  const radius = ({ chart, dataIndex }) => {
    const fitting = Math.max(1.5, Math.min(4, chart.width / points.length / 5));
    return points[dataIndex] && isSetback(points[dataIndex]) ? fitting + 3 : fitting;
  };
  return {
    type: "line",
    yAxisID: "y",
    data: points.map((point) => point.share),
    clip: false,
    spanGaps: true,
    borderWidth: 1.5,
    borderColor: colour("muted"),
    // Dashed across runs that have no data.
    segment: { borderDash: (/** @type {any} */ { p0, p1 }) => (p0.skip || p1.skip ? [2, 4] : []) },
    pointStyle: points.map((point) => (isSetback(point) ? "triangle" : "circle")),
    pointRotation: measuresReason() ? 0 : 180,
    pointRadius: radius,
    pointHoverRadius: 7,
    pointBorderWidth: 1.5,
    pointBorderColor: colours,
    pointBackgroundColor: fills,
    pointHoverBorderColor: colours,
    pointHoverBackgroundColor: fills,
  };
}

/** @param {ChartPoint[]} points */
function dtypeBars(points) {
  return DTYPES.map((dtype) => ({
    type: "bar",
    yAxisID: "strip",
    data: points.map(({ shares }) => (shares && shares[dtype]) || null),
    backgroundColor: colour(dtype),
    hoverBackgroundColor: colour(dtype),
    categoryPercentage: 1,
    barPercentage: 0.8,
    maxBarThickness: 48,
  })).filter(({ data }) => data.some(Boolean));
}

/** @param {ChartPoint[]} points */
function scales(points) {
  const { ticks, grid } = axisStyle();
  // A reason seldom has much of the work, so its axis ends just above its highest point.
  const highest = measuresReason() ? Math.max(...points.map(({ share }) => Number(share))) : 1;
  const max = [0.04, 0.2, 0.4].find((top) => top > highest) || 1;
  const label = (/** @type {number} */ at) => `${Math.round(at * 100)}%`;
  return {
    x: {
      type: "category",
      labels: points.map((point) => point.label.map((line) => clipped(line, AXIS_LABEL_MAX))),
      offset: true,
      stacked: true,
      grid: { ...grid, display: false },
      ticks: { ...ticks, maxRotation: 0, autoSkipPadding: 16 },
    },
    // The room above 1 keeps the strip apart from the line's axis.
    strip: {
      min: 0, max: 1.4, position: "left", stack: "left", stackWeight: 1, stacked: true,
      grid: { ...grid, display: false }, ticks: { display: false },
    },
    y: {
      min: 0, max, position: "left", stack: "left", stackWeight: 3.5, grid,
      ticks: { ...ticks, stepSize: max / 4, callback: label },
    },
  };
}

/** @param {{stops: ChartPoint[]}} drawing */
export function configuration({ stops: points }) {
  return {
    plugins: [annotations],
    data: { datasets: [coverageLine(points), ...dtypeBars(points)] },
    options: {
      ...commonOptions(points, { points }),
      layout: { padding: { top: 2 * FONT_SIZE, right: 4 } },
      interaction: { mode: "index", axis: "x", intersect: false },
      scales: scales(points),
    },
  };
}
