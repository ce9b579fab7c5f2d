// What Chart.js is told to draw for a timeline: lanes above one another, on one axis of steps.
// Step n reaches from n - 0.5 to n + 0.5, so that its number stands below its middle.

import { count, scaled, seconds } from "../lib/format.js";
import { Chart } from "./chart.js";
import {
  FONT_SIZE, axisStyle, canvasFont, colour, commonOptions, labeller,
} from "./chart_parts.js";

/** @typedef {import("./timeline_lanes.js").Lane} Lane */
/** @typedef {import("./timeline_lanes.js").Line} Line */

/**
 * @typedef {object} Timeline
 * @property {(import("./chart.js").Stop & {first: number, position: number})[]} stops
 * @property {Lane[]} lanes from the top
 * @property {{step: number, label: string, isBefore: boolean}[]} changes
 */

// These heights are in rem.
const TITLE_HEIGHT = 2.5;
const MARGINS_HEIGHT = 2.5;
// These sizes are in pixels.
const AXIS_WIDTH = 62;
const ARROW_SIZE = 4;

/** @param {Lane} lane */
function laneHeight({ member }) {
  return { coverage: 5, step_seconds: 5.5, loss_scale: 4.5, skipped_steps: 2.5 }[member];
}

/**
 * In rem.
 * @param {Lane[]} lanes
 */
export function chartHeight(lanes) {
  return lanes.reduce((sum, lane) => sum + TITLE_HEIGHT + laneHeight(lane), MARGINS_HEIGHT);
}

/** @param {{isBefore: boolean}} line */
function lineColour({ isBefore }) {
  return colour(isBefore ? "before" : "link");
}

/**
 * The stop that is nearest to the pointer, so that a single step can be found among long stretches.
 * @type {(chart: any, event: {x: number}) => object[]}
 */
Chart.Interaction.modes.stop = (chart, { x }) => {
  /** @type {{x: number}[]} */
  const points = chart.getDatasetMeta(0).data;
  const distances = points.map((point) => Math.abs(point.x - x));
  const index = distances.indexOf(Math.min(...distances));
  return index < 0 ? [] : [{ element: points[index], datasetIndex: 0, index }];
};

/**
 * @param {any} chart
 * @param {Timeline} timeline
 */
function shadeChosen({ ctx, scales: { x }, chartArea: { top, height }, tooltip }, { stops }) {
  ctx.fillStyle = colour("line");
  const [active] = tooltip.getActiveElements();
  const stop = active && stops[active.index];
  if (!stop) return;
  const [left, right] = [stop.first - 0.5, stop.position + 0.5].map((at) => x.getPixelForValue(at));
  ctx.fillRect(left - 0.5, top + FONT_SIZE, right - left + 1, height - FONT_SIZE);
}

/**
 * @param {any} chart
 * @param {Timeline} timeline
 */
function markChanges(chart, { changes }) {
  const { ctx, scales, chartArea } = chart;
  const write = labeller(chart);
  ctx.setLineDash([4, 4]);
  for (const { step, label, isBefore } of changes) {
    const x = scales.x.getPixelForValue(step - 0.5);
    ctx.fillStyle = ctx.strokeStyle = colour(isBefore ? "muted" : "caution");
    ctx.beginPath();
    ctx.moveTo(x, chartArea.top + FONT_SIZE);
    ctx.lineTo(x, chartArea.bottom);
    ctx.stroke();
    write(label, x, chartArea.top + FONT_SIZE / 2);
  }
}

/**
 * Names the axes, and puts an arrow on the values that are above its axis.
 * @param {any} chart
 * @param {Timeline} timeline
 */
function labelLanes({ ctx, scales }, { lanes }) {
  ctx.fillStyle = colour("muted");
  ctx.fillText("Step", 0, scales.x.top + FONT_SIZE + 5);
  ctx.font = `600 ${canvasFont()}`;
  for (const { id, title, max, lines } of lanes) {
    const { top } = scales[id];
    const baseline = top - FONT_SIZE;
    ctx.clearRect(0, baseline - FONT_SIZE, ctx.measureText(title).width + 2, FONT_SIZE * 1.25);
    ctx.fillStyle = colour("text");
    ctx.fillText(title, 0, baseline);
    for (const line of lines) {
      ctx.fillStyle = lineColour(line);
      for (const { first, last } of line.values.filter(({ value }) => Number(value) > max)) {
        const [x, size] = [scales.x.getPixelForValue((first + last) / 2), ARROW_SIZE];
        ctx.fill(new Path2D(`M${x - size} ${top} l${size} ${-2 * size} ${size} ${2 * size}z`));
      }
    }
  }
}

const annotations = {
  id: "annotations",
  /** @param {any} chart */
  beforeDatasetsDraw(chart) {
    const { timeline } = chart.config.options.plugins.annotations;
    chart.ctx.save();
    chart.ctx.font = canvasFont();
    for (const draw of [shadeChosen, markChanges, labelLanes]) draw(chart, timeline);
    chart.ctx.restore();
  },
};

/**
 * A value holds for all of its steps, so it has a corner at each end. One that is not known is a
 * gap.
 * @param {Lane} lane
 * @param {Line} line
 */
function steppedLine({ id, member, min, max }, line) {
  const isCount = member === "skipped_steps";
  return {
    label: line.name,
    yAxisID: id,
    data: line.values.flatMap(({ first, last, value }) => {
      const y = value === null ? null : Math.max(min, Math.min(value, max));
      return [{ x: first - 0.5, y }, { x: last + 0.5, y }];
    }),
    clip: false,
    // The earlier run's line is broader and lies below, so that both show where they agree.
    order: Number(line.isBefore),
    borderWidth: line.isBefore ? 3.5 : 1.5,
    borderJoinStyle: "round",
    borderColor: lineColour(line),
    backgroundColor: lineColour(line),
    fill: isCount && { value: 0 },
    pointRadius: 0,
  };
}

/** @type {Record<Lane["member"], (value: number) => string>} */
const TICK_TEXTS = {
  coverage: (share) => `${Math.round(share * 100)}%`,
  step_seconds: (time) => (time ? seconds(time).replace(".0 ", " ") : "0"),
  loss_scale: (scale) => (scale < 1 ? scale.toPrecision(2) : scaled(scale)),
  skipped_steps: count,
};

/**
 * Its own axis, and an empty one above it that makes room for its title.
 * @param {Lane} lane
 */
function laneScales(lane) {
  const { id, member, min, max } = lane;
  const { ticks, grid } = axisStyle();
  const isLogarithmic = member === "loss_scale";
  const middle = isLogarithmic ? Math.sqrt(min * max) : max / 2;
  const values = member === "skipped_steps" ? [min, max] : [min, middle, max];
  const stacked = {
    type: "linear", axis: "y", position: "left", stack: "lanes",
    // Chart.js would share the room among the axes as if they stood side by side.
    afterFit: (/** @type {object} */ axis) => Object.assign(axis, { width: AXIS_WIDTH }),
  };
  return [
    [id, {
      ...stacked, min, max, grid,
      type: isLogarithmic ? "logarithmic" : "linear",
      stackWeight: laneHeight(lane),
      afterBuildTicks: (/** @type {{ticks: object[]}} */ axis) => {
        axis.ticks = values.map((value) => ({ value }));
      },
      ticks: { ...ticks, autoSkip: false, callback: TICK_TEXTS[member] },
    }],
    [`above ${id}`, {
      ...stacked, min: 0, max: 1, stackWeight: TITLE_HEIGHT,
      grid: { ...grid, display: false }, ticks: { display: false },
    }],
  ];
}

/** @param {number} step */
function stepTick(step) {
  return Number.isInteger(step) ? scaled(step).replace(".0 ", " ") : null;
}

/** @param {Timeline} timeline */
function scales({ stops, lanes }) {
  const { ticks, grid } = axisStyle();
  const x = {
    type: "linear", min: 0.5, max: stops[stops.length - 1].position + 0.5,
    grid: { ...grid, display: false },
    ticks: { ...ticks, precision: 0, includeBounds: false, maxRotation: 0, callback: stepTick },
  };
  // Chart.js stacks axes from the bottom.
  return { x, ...Object.fromEntries([...lanes].reverse().flatMap(laneScales)) };
}

/** @param {Timeline} timeline */
export function configuration(timeline) {
  const { stops, lanes } = timeline;
  // These unseen points are what the tooltip points at.
  const anchors = {
    yAxisID: `above ${lanes[0].id}`,
    data: stops.map(({ first, position }) => ({ x: (first + position) / 2, y: 0 })),
    showLine: false, pointRadius: 0, pointHoverRadius: 0,
  };
  const lines = lanes.flatMap((lane) => lane.lines.map((line) => steppedLine(lane, line)));
  return {
    type: "line",
    plugins: [annotations],
    data: { datasets: [anchors, ...lines] },
    options: {
      ...commonOptions(stops, { timeline }),
      layout: { padding: { top: FONT_SIZE / 2, right: 4 } },
      interaction: { mode: "stop" },
      scales: scales(timeline),
    },
  };
}
