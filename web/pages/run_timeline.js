// How a run went from step to step: its timeline, and its changes of precision in words.

import { joined } from "../lib/format.js";
import { changeList, changeSentence } from "../widgets/precision_changes.js";
import { timelinePanel, track } from "../widgets/timeline.js";
import { selectModule } from "./run_findings.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */

/** @param {RunDocument} report */
export function runChanges({ precision_changes: changes, findings }) {
  return changeList(changes.map((change) => changeSentence(change, findings, selectModule)));
}

/** @param {RunDocument} report */
export function runTimeline(report) {
  const { run, timeline } = report;
  // Screen readers read a note out when it changes, so this one has no count of steps.
  const note = joined([run.status === "running" && "It grows as the job runs.",
    timeline.some(({ step }, i) => step > i + 1) && "A point covers several steps."]);
  return timelinePanel({ tracks: [track(report)], sampled: run.sampled, note });
}
