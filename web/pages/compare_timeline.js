// How two runs went from step to step: their speed, their changes of precision and their timelines.

import { runAddress } from "../lib/address.js";
import { element } from "../lib/dom.js";
import { capitalized, joined } from "../lib/format.js";
import { SIDES, versionName } from "../widgets/names.js";
import { changeList, changeSentence } from "../widgets/precision_changes.js";
import { timelinePanel, track } from "../widgets/timeline.js";

/** @typedef {import("../lib/documents.js").Comparison} Comparison */

const BOTH = /** @type {const} */ (["a", "b"]);

/** @param {Comparison} comparison */
export function speedSentence({ speed }) {
  return speed && element("p", { class: "lead", id: "speed" }, `${capitalized(speed.text)}.`);
}

/** @param {Comparison} comparison */
export function comparedChanges(comparison) {
  return changeList(BOTH.flatMap((side) => {
    const { run, precision_changes: changes } = comparison[side];
    const name = `In the run ${SIDES[side].toLowerCase()}`;
    return changes.map((change) =>
      changeSentence(change, comparison.findings, (module) => runAddress(run, { module }), name));
  }));
}

/** @param {Comparison} comparison */
export function comparedTimeline(comparison) {
  const { a, b, speed } = comparison;
  const drawn = BOTH.filter((side) => comparison[side].timeline.length);
  const lacking = BOTH.find((side) => !drawn.includes(side));
  return timelinePanel({
    tracks: drawn.map((side) => track(comparison[side], side, SIDES[side])),
    sampled: a.run.sampled || b.run.sampled,
    note: lacking ? `The run ${SIDES[lacking].toLowerCase()} has none` : "Both runs, by step",
    timesCompare: Boolean(speed && speed.change),
    keys: drawn.map((side) => element("span", { class: `key ${side}` },
      element("span", { class: "name" },
        joined([SIDES[side], versionName(comparison[side].run)], ": ")))),
  });
}
