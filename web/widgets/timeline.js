// The timeline of one run, or of two laid over each other: a chart, and its points as a table.

import { element } from "../lib/dom.js";
import { count, joined, localTime, percent, seconds } from "../lib/format.js";
import { chartFigure } from "./chart.js";
import { scaleText } from "./health.js";
import { tablePanel } from "./table.js";
import { chartHeight, configuration } from "./timeline_config.js";
import { timelineLanes } from "./timeline_lanes.js";

/** @typedef {import("../lib/documents.js").Steps} Steps */
/** @typedef {import("./timeline_lanes.js").Member} Member */
/** @typedef {Steps["timeline"][0] & {first: number, side: string | null}} Stretch */

/**
 * @typedef {object} Track one run's timeline
 * @property {string} name "Before" or "After" in a comparison, and otherwise empty
 * @property {boolean} isBefore
 * @property {Stretch[]} stretches its points, each with the first step that it covers
 * @property {Steps["precision_changes"]} changes
 */

/** @type {[Member, string, (value: number) => string][]} */
const MEMBERS = [
  ["coverage", "Coverage", percent],
  ["step_seconds", "Step time", seconds],
  ["loss_scale", "Loss scale", scaleText],
  ["skipped_steps", "Skipped steps", count],
];

/**
 * @param {Steps} steps
 * @param {"a" | "b" | null} side
 * @param {string} name
 * @returns {Track}
 */
export function track({ timeline, precision_changes: changes }, side = null, name = "") {
  const stretches =
    timeline.map((point, i) => ({ ...point, side, first: i ? timeline[i - 1].step + 1 : 1 }));
  return { name, isBefore: side === "a", stretches, changes };
}

/**
 * @param {number} first
 * @param {number} last
 */
function stepRange(first, last) {
  return first < last ? `${count(first)}–${count(last)}` : count(last);
}

/** @param {Track["changes"][0]} change */
function changeName({ from, to }) {
  return `${from} → ${to}`;
}

/**
 * What a track has to say about some steps, which all lie in one of its points or after its end.
 * @param {Track} track
 * @param {number} first
 * @param {number} last
 */
function describe({ name, stretches, changes }, first, last) {
  const stretch = stretches.find(({ step }) => step >= last);
  const values = !stretch ? ["No such step"] : MEMBERS.flatMap(([member, title, text]) => {
    const value = stretch[member];
    return value === null ? [] : `${title} ${text(value)}`;
  });
  const changed = changes.filter(({ step }) => first <= step && step <= last)
    .map((change) => `Precision changed, ${changeName(change)}`);
  return [...values, ...changed].map((line) =>
    (name ? `${name}: ${line.charAt(0).toLowerCase()}${line.slice(1)}` : line));
}

/**
 * One ends wherever a point of any track does.
 * @param {Track[]} tracks
 */
function stops(tracks) {
  const ends = [...new Set(tracks.flatMap(({ stretches }) => stretches.map(({ step }) => step)))];
  return ends.sort((a, b) => a - b).map((last, i) => {
    const first = i ? ends[i - 1] + 1 : 1;
    const title = `${first < last ? "Steps" : "Step"} ${stepRange(first, last)}`;
    const description = [title, ...tracks.flatMap((each) => describe(each, first, last))];
    return { first, position: last, description };
  });
}

/**
 * @param {Track[]} tracks
 * @param {import("./timeline_lanes.js").Lane[]} lanes
 * @param {import("../lib/dom.js").Content[]} keys
 */
function chart(tracks, lanes, keys) {
  // Where two labels would cover each other, the later run's is kept.
  const changes = [...tracks].reverse().flatMap(({ name, isBefore, changes: own }) =>
    own.map((change) => ({
      step: change.step, isBefore,
      label: joined([name, `${changeName(change)} at step ${count(change.step)}`], ": "),
    })));
  const above = lanes.flatMap(({ max, lines }) =>
    lines.flatMap(({ values }) => values.map(({ value }) => Number(value)).filter((v) => v > max)));
  return chartFigure({
    label: `By step: ${lanes.map(({ title }) => title).join("; ")}`,
    drawing: { stops: stops(tracks), lanes, changes },
    configure: configuration,
    height: chartHeight(lanes),
    legend: [
      ...keys,
      changes.length > 0 &&
        element("span", {}, element("span", { class: "caution" }, "┆"), " precision changed"),
      above.length > 0 &&
        element("span", {}, `▲ above the axis, up to ${seconds(Math.max(...above))}`),
    ],
    help: "Point at a step to see its values, or use the arrow keys.",
  });
}

/**
 * The CSV of one run has the columns of `ampprof show --by step`.
 * @param {Track[]} tracks
 * @returns {import("./table.js").Column<Stretch>[]}
 */
function columns(tracks) {
  const all = tracks.flatMap(({ stretches }) => stretches);
  /** @param {Stretch} stretch */
  const runName = (stretch) => tracks.filter((each) => each.stretches.includes(stretch))[0].name;
  return [
    ...(tracks[0].name ? [{ name: "side", title: "Run", cell: runName }] : []),
    { name: "step", title: "Steps", cell: ({ first, step }) => stepRange(first, step) },
    {
      name: "time", title: "Ended", style: "wide-only",
      cell: ({ time }) => time && localTime(time),
    },
    ...MEMBERS.map(([name, title, text]) => ({
      name, style: "number",
      title: all.some((stretch) => stretch[name] !== null) ? title : undefined,
      cell: (/** @type {Stretch} */ { [name]: value }) => value !== null && text(value),
    })),
  ];
}

/**
 * Nothing, if there is nothing to draw.
 * @param {object} timeline
 * @param {Track[]} timeline.tracks
 * @param {boolean} timeline.sampled
 * @param {import("../lib/dom.js").Content} timeline.note
 * @param {boolean} [timeline.timesCompare] whether the tracks' step times may share an axis
 * @param {import("../lib/dom.js").Content[]} [timeline.keys] name the tracks in the legend
 */
export function timelinePanel({ tracks: all, sampled, note, timesCompare = false, keys = [] }) {
  const tracks = all.filter(({ stretches }) => stretches.length);
  const lanes = timelineLanes(tracks, timesCompare);
  return lanes.length > 0 && tablePanel({
    name: "timeline",
    title: "Timeline",
    note, sampled,
    chart: chart(tracks, lanes, keys),
    rows: tracks.flatMap(({ stretches }) => stretches),
    shown: 0,
    key: ({ side, step }) => `${side} ${step}`,
    columns: columns(tracks),
  });
}
