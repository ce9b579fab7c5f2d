// One run: its verdict, what it was, and its ops and casts.

import { fetchDocument } from "./api.js";
import { BASIS_NAMES, count, localTime, percent, scaled } from "./format.js";
import { dtypeLabel, element, factList, shareBar, table } from "./widgets.js";

/** @param {import("./api.js").Coverage} coverage */
function verdict({ basis, dtype, low_precision: share }) {
  if (basis === null || share === null) return "Coverage is not known: no such work was counted.";
  return `${percent(share)} of ${BASIS_NAMES[basis]} ran in ${dtype || "low precision"}.`;
}

/** @param {import("./api.js").RunSummary} summary */
function facts({ run, coverage }) {
  const { git } = run;
  const changes = git && git.dirty ? ", with uncommitted changes" : "";
  return factList([
    ["By FLOPs", coverage.flops && shareBar(coverage.flops)],
    ["By bytes", coverage.bytes && shareBar(coverage.bytes)],
    ["By calls", coverage.calls && shareBar(coverage.calls)],
    ["Run", run.name ? `${run.name} (${run.id})` : run.id],
    ["Status", run.status + (run.exit_code ? `, exit status ${run.exit_code}` : "")],
    ["Started", localTime(run.started) + (run.host ? ` on ${run.host}` : "")],
    ["Framework", run.framework && `${run.framework} ${run.framework_version || ""}`],
    ["Autocast", run.framework && (run.amp.dtype || "none")],
    ["Steps", run.steps === null ? null : count(run.steps)],
    ["Ranks", run.ranks > 1 ? count(run.ranks) : null],
    ["Git", git && `${git.commit.slice(0, 12)} on ${git.branch || "no branch"}${changes}`],
    ["Tags", Object.entries(run.tags).map((tag) => tag.join("=")).join(", ")],
    ["Command", run.command && element("code", {}, run.command)],
  ]);
}

/** @param {import("./api.js").Op[]} ops */
function opTable(ops) {
  return table("Ops", [
    { title: "Op", cell: (op) => element("code", {}, op.op) },
    { title: "Class", cell: (op) => op.class },
    { title: "Dtype", cell: (op) => dtypeLabel(op.dtype) },
    { title: "Phase", cell: (op) => op.phase },
    { title: "Device", cell: (op) => op.device },
    { title: "Calls", number: true, cell: (op) => count(op.calls) },
    { title: "FLOPs", number: true, cell: (op) => scaled(op.flops) },
    { title: "Bytes", number: true, cell: (op) => scaled(op.bytes, "B") },
  ], ops);
}

/** @param {import("./api.js").Cast[]} casts */
function castTable(casts) {
  return table("Casts", [
    { title: "From", cell: (cast) => dtypeLabel(cast.from) },
    { title: "To", cell: (cast) => dtypeLabel(cast.to) },
    { title: "Calls", number: true, cell: (cast) => count(cast.calls) },
    { title: "Bytes", number: true, cell: (cast) => scaled(cast.bytes, "B") },
  ], casts);
}

/** @param {string} selector percent-encoded */
export async function runPage(selector) {
  /** @type {import("./api.js").RunDocument} */
  const report = await fetchDocument(`/runs/${selector}`);
  const { run, ops, casts } = report;
  return {
    title: [run.model || run.id, run.version].filter(Boolean).join(" @ "),
    content: [
      element("p", { class: "verdict" }, verdict(report.coverage)),
      ...report.blind_spots.map(({ detail }) =>
        element("p", { class: "warning" }, `Not seen: ${detail}`)),
      facts(report),
      ...(ops.length ? [element("h2", {}, "Ops"), opTable(ops)] : []),
      ...(casts.length ? [element("h2", {}, "Casts"), castTable(casts)] : []),
    ],
  };
}
