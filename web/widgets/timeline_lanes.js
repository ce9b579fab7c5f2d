// Sorts the values of one or two timelines into lanes, and chooses each lane's axis.

import { joined } from "../lib/format.js";

/** @typedef {import("./timeline.js").Track} Track */
/** @typedef {"coverage" | "step_seconds" | "loss_scale" | "skipped_steps"} Member */

/**
 * @typedef {object} Line one run's values in a lane
 * @property {string} name
 * @property {boolean} isBefore
 * @property {{first: number, last: number, value: number | null}[]} values
 */

/**
 * @typedef {object} Lane
 * @property {string} id
 * @property {Member} member
 * @property {string} title
 * @property {number} min
 * @property {number} max a value may be above it
 * @property {Line[]} lines
 */

/** A lone step may be so many times slower than the rest and still stretch the axis. */
const SPIKE_MAX = 3;

/**
 * The longest step that the axis makes room for. The first step, the first of a change and a lone
 * pause can each take a thousand times as long as the others, which would then lie flat.
 * @param {Track} track
 */
function longestShown({ stretches, changes }) {
  const timed = stretches.filter(({ step_seconds: seconds }) => seconds);
  const warm = timed.filter(({ step }) => step > 1 && !changes.some((each) => each.step === step));
  const [all, steady] = [timed, warm.length ? warm : timed]
    .map((some) => some.map(({ step_seconds: seconds }) => Number(seconds)));
  const lasting = steady.length < 2 ? steady
    : steady.slice(1).map((seconds, i) => Math.min(seconds, steady[i]));
  const limit = SPIKE_MAX * Math.max(...lasting);
  return Math.max(0, ...all.filter((seconds) => seconds <= limit));
}

/**
 * @param {Member} member
 * @param {Track[]} tracks
 * @returns {[number, number]} the ends of an axis whose middle is a round number too
 */
function range(member, tracks) {
  if (member === "coverage") return [0, 1];
  if (member === "step_seconds") {
    const longest = Math.max(1e-6, ...tracks.map(longestShown));
    const unit = 10 ** Math.floor(Math.log10(longest));
    return [0, unit * ([1.2, 1.6, 2, 3, 4, 6, 8].find((top) => top * unit > longest) || 10)];
  }
  const values = tracks.flatMap(({ stretches }) => stretches.flatMap((each) => each[member] || []));
  if (member === "skipped_steps") return [0, Math.max(1, ...values)];
  const powers = values.length ? values.map(Math.log2) : [0];
  const [lowest, highest] = [Math.ceil(Math.min(...powers)) - 1, Math.max(...powers)];
  return [2 ** lowest, 2 ** (lowest + 2 * Math.ceil((highest - lowest) / 2))];
}

/**
 * None if no track has such a value.
 * @param {Member} member
 * @param {string} title
 * @param {Track[]} all
 * @param {string} id
 * @returns {Lane[]}
 */
function lane(member, title, all, id = member) {
  const tracks = all.filter(({ stretches }) => stretches.some((each) => each[member] !== null));
  if (!tracks.length) return [];
  const [min, max] = range(member, tracks);
  const lines = tracks.map(({ name, isBefore, stretches }) => ({
    name: joined([name, member]), isBefore,
    values: stretches.map((each) => ({ first: each.first, last: each.step, value: each[member] })),
  }));
  return [{ id, member, title, min, max, lines }];
}

/**
 * @param {Track[]} tracks
 * @param {boolean} timesCompare if not, each track's step time has a lane and an axis of its own
 */
export function timelineLanes(tracks, timesCompare) {
  const times = timesCompare || tracks.length < 2
    ? lane("step_seconds", "Step time", tracks)
    : tracks.flatMap((track) => lane("step_seconds",
      `Step time ${track.name.toLowerCase()}, on its own scale`, [track], `${track.name} seconds`));
  const scaler = tracks.some(({ name }) => name) ? [] : [
    ...lane("loss_scale", "Loss scale, on a log axis", tracks),
    ...lane("skipped_steps", "Skipped steps", tracks),
  ];
  return [...lane("coverage", "FLOPs in low precision", tracks), ...times, ...scaler];
}
