// What a run should change, the costliest first.

import { here } from "../lib/address.js";
import { element } from "../lib/dom.js";
import { capitalized, count, joined } from "../lib/format.js";
import { findingColumns, findingKey } from "../widgets/findings.js";
import { panel } from "../widgets/layout.js";
import { trendLink } from "../widgets/names.js";
import { tablePanel } from "../widgets/table.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */

/**
 * This page with a module selected, and with nothing that hides it.
 * @param {string} module
 */
export function selectModule(module) {
  return here({ "tree.q": null, "tree.closed": null, module });
}

/**
 * @param {string} model
 * @returns {import("../widgets/table.js").Column<import("../lib/documents.js").Finding>}
 */
function trendColumn(model) {
  return {
    title: "History", style: "lines",
    cell: ({ reason, module }) => [
      trendLink(model, { reason }, "Reason’s trend"), " ",
      module && trendLink(model, { module }, "Module’s trend"),
    ],
  };
}

/** @param {RunDocument} report */
export function findingTable(report) {
  const { findings, findings_omitted: omitted, assurance, speed_doubt: doubt } = report;
  // Beside a title that says "No findings", the sentence need not say it again.
  const remark = assurance && `${capitalized(assurance.replace(/^no findings[:,] /, ""))}.`;
  const title = report.run.status === "running" ? "No findings so far" : "No findings";
  if (!findings.length) return remark && panel({ name: "findings", title, note: remark });
  return tablePanel({
    name: "findings",
    sampled: report.run.sampled,
    title: "Findings",
    note: joined([findings.some(({ kind }) => kind === "numerics")
      ? "Those that break the training come first."
      : "Each is placed where the wider dtype entered.",
      findings.filter((finding) => finding.time_share !== null).length > 1 &&
        "Those about speed are ranked by op time.",
      omitted > 0 && `The ${count(omitted)} smallest are left out.`, remark]),
    footer: doubt && element("footer", { id: "speed-doubt", class: "caution" },
      `${capitalized(doubt)}.`),
    rows: findings,
    shown: 5,
    keepsOrder: true,
    key: findingKey,
    columns: [
      ...findingColumns((_, module) => selectModule(module)),
      ...(report.run.model ? [trendColumn(report.run.model)] : []),
    ],
  });
}
