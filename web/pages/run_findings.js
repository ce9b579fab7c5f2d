// What a run should change, the largest first.

import { here } from "../lib/address.js";
import { BASIS_NAMES, count, joined, percent } from "../lib/format.js";
import { countedBasis, sum, workOf } from "../lib/work.js";
import { findingColumns, findingKey } from "../widgets/findings.js";
import { panel } from "../widgets/layout.js";
import { tablePanel } from "../widgets/table.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */

const LOW_PRECISION = ["bf16", "fp16", "fp8", "fp4"];

/**
 * Work with no known reason is no finding, but must not pass for healthy either.
 * @param {RunDocument} report
 */
function healthyNote({ coverage, ops, reasons }) {
  const basis = countedBasis(coverage);
  const unknown = reasons.filter(({ reason }) => reason === "unknown");
  const [unexplained, total] =
    [unknown, ops].map((rows) => sum(rows.map((row) => workOf(row, basis))));
  return unexplained
    ? `The reason for ${percent(unexplained / total)} of ${BASIS_NAMES[basis]} is not known.`
    : "Any fp32 work is expected, like the loss and the optimizer, or too small to report.";
}

/**
 * Nothing for a run whose reasons were not seen, or whose verdict says it all.
 * @param {RunDocument} report
 */
function healthyLine(report) {
  const wasExamined = report.reasons.length > 0 || report.by_module.length > 0;
  const isMixed = report.ops.some(({ dtype }) => LOW_PRECISION.includes(dtype));
  const title = report.run.status === "running" ? "No findings so far" : "No findings";
  return wasExamined && isMixed && panel({ name: "findings", title, note: healthyNote(report) });
}

/** @param {RunDocument} report */
export function findingTable(report) {
  const { findings, findings_omitted: omitted } = report;
  if (!findings.length) return healthyLine(report);
  const unhidden = { "tree.q": null, "tree.closed": null };
  return tablePanel({
    name: "findings",
    sampled: report.run.sampled,
    title: "Findings",
    note: joined(["Each is placed where the wider dtype entered.",
      omitted > 0 && `The ${count(omitted)} smallest are left out.`]),
    rows: findings,
    shown: 5,
    keepsOrder: true,
    key: findingKey,
    columns: findingColumns((_, module) => here({ ...unhidden, module })),
  });
}
