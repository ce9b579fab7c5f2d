// The findings of two runs: which are new, and which were fixed.

import { runAddress } from "../lib/address.js";
import { muted } from "../lib/dom.js";
import { count, joined, percent } from "../lib/format.js";
import { findingColumns, findingKey } from "../widgets/findings.js";
import { panel } from "../widgets/layout.js";
import { changeLabel } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";

/** @typedef {import("../lib/documents.js").Comparison} Comparison */
/** @typedef {import("../lib/documents.js").ComparedFinding} ComparedFinding */

const CHANGE_WORDS = { new: "new", fixed: "fixed", same: "in both" };

/** @param {ComparedFinding} finding */
function changeCell({ change, found_in: side, share_a: before, share_b: after }) {
  if (!change) return muted(side === "a" ? "only before" : "only after");
  const moved = change === "same" && percent(before) !== percent(after);
  return [changeLabel(change, CHANGE_WORDS[change]), " ", moved && muted(`was ${percent(before)}`)];
}

/** @param {Comparison} comparison */
function summary({ a, b, findings }) {
  if (!a.located || !b.located) {
    return `The run ${a.located ? "after" : "before"} has no reasons to compare them with`;
  }
  return joined(Object.entries(CHANGE_WORDS).map(([name, words]) => {
    const number = findings.filter(({ change }) => change === name).length;
    return number > 0 && `${count(number)} ${words}`;
  }), ", ");
}

/** @param {Comparison} comparison */
export function comparedFindingTable(comparison) {
  const { a, b, findings } = comparison;
  if (!findings.length) {
    const title = "No findings in either run";
    return a.located && b.located && panel({ name: "findings", title });
  }
  /** @type {(finding: ComparedFinding, module: string) => string} */
  const moduleAddress = ({ found_in: side }, module) =>
    runAddress((side === "a" ? a : b).run, { module });
  return tablePanel({
    name: "findings",
    sampled: a.run.sampled || b.run.sampled,
    title: "Findings",
    note: summary(comparison),
    rows: findings,
    shown: 5,
    keepsOrder: true,
    key: (finding) => finding.change + findingKey(finding),
    columns: [
      { name: "change", title: "Change", style: "lines", cell: changeCell },
      ...findingColumns(moduleAddress),
      { name: "found_in" },
      { name: "share_a" },
      { name: "share_b" },
    ],
  });
}
