// A run's table of ops, and that of one of its modules.

import { here } from "../lib/address.js";
import { element } from "../lib/dom.js";
import { BASIS_NAMES, count, counted, duration, percent, scaled } from "../lib/format.js";
import { choice, input, matchesChoice, matchesSearch, toolbar } from "../widgets/controls.js";
import { reasonLabel } from "../widgets/findings.js";
import { link } from "../widgets/layout.js";
import { NO_MODULE, opKey, opLink, trendLink } from "../widgets/names.js";
import { dtypeLabel, meter } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */
/** @typedef {import("../lib/documents.js").Basis} Basis */
/** @typedef {import("../lib/documents.js").Op} Op */
/** @typedef {import("../lib/documents.js").SharedOp} SharedOp */
/** @typedef {RunDocument["ops"][0]} Row */

/** @param {Op} op */
function rowKey(op) {
  return `${opKey(op)} ${op.device}`;
}

/**
 * @template {SharedOp} Some
 * @param {Some[]} ops
 */
function largestFirst(ops) {
  return [...ops].sort((a, b) => (b.share || 0) - (a.share || 0));
}

/** @param {RunDocument} report */
function controls({ ops, reasons }) {
  /** @param {string[]} all */
  const distinct = (all) => [...new Set(all)].sort();
  /** @param {"class" | "dtype" | "phase"} member */
  const values = (member) => distinct(ops.map((op) => op[member]));
  return toolbar(
    ["q", "ops.class", "ops.dtype", "ops.phase", "ops.reason"],
    input("q", "Search ops", "search", "Search ops and devices"),
    choice("ops.class", "Class", "any", values("class")),
    choice("ops.dtype", "Dtype", "any", values("dtype")),
    choice("ops.phase", "Phase", "any", values("phase")),
    reasons.length > 0 &&
      choice("ops.reason", "Reason", "any", distinct(ops.flatMap((op) => Object.keys(op.reasons))))
  );
}

/** @param {Row} op */
function isWanted(op) {
  return matchesSearch("q", op.op, op.device) && matchesChoice("ops.class", op.class) &&
    matchesChoice("ops.dtype", op.dtype) && matchesChoice("ops.phase", op.phase) &&
    matchesChoice("ops.reason", ...Object.keys(op.reasons));
}

/** @type {import("../widgets/table.js").Column<SharedOp>} */
const TIME_COLUMN =
  { name: "time_ns", title: "Op time", style: "number", cell: (op) => duration(op.time_ns) };

/**
 * @param {string | null} model
 * @param {Basis | null} basis
 * @param {Op[]} ops
 * @returns {import("../widgets/table.js").Column<SharedOp>[]}
 */
function opColumns(model, basis, ops) {
  return [
    { name: "op", title: "Op", cell: ({ op }) => opLink(op, model) },
    { name: "class", title: "Class", style: "wide-only" },
    { name: "dtype", title: "Dtype", cell: (op) => dtypeLabel(op.dtype) },
    { name: "phase", title: "Phase" },
    { name: "device", title: "Device", style: "wide-only" },
    {
      name: "share", title: basis ? `Share of ${BASIS_NAMES[basis]}` : "Share", style: "number",
      cell: (op) => meter(op.share, op.dtype),
    },
    { name: "calls", title: "Calls", style: "number", cell: (op) => count(op.calls) },
    { name: "flops", title: "FLOPs", style: "number", cell: (op) => scaled(op.flops) },
    { name: "bytes", title: "Bytes", style: "number", cell: (op) => scaled(op.bytes, "B") },
    ...(ops.some((op) => op.time_ns !== null) ? [TIME_COLUMN] : []),
  ];
}

/** @type {import("../widgets/table.js").Column<Row>} */
const GPU_TIME_COLUMN = {
  name: "gpu_time_ns", title: "GPU time", style: "number",
  cell: ({ op, gpu_time_ns: time }) =>
    time !== null && link(`${here({ "kernels.op": op })}#kernels`, duration(time)),
};

/**
 * @param {[string, number]} part
 * @param {(share: number) => string} print
 */
function reasonText([reason, share], print = percent) {
  return share < 1 ? `${reason} ${print(share)}` : reason;
}

/** @param {Row} op */
function reasonsOf({ reasons }) {
  return Object.entries(reasons).sort(([, a], [, b]) => b - a);
}

/** @type {import("../widgets/table.js").Column<Row>} */
const REASON_COLUMN = {
  name: "reasons", title: "Reason", style: "reasons",
  value: (op) => reasonsOf(op).map((part) => reasonText(part, String)).join(", ") || null,
  cell: (op) =>
    reasonsOf(op).flatMap((part, i) => [i > 0 && " ", reasonLabel(part[0], reasonText(part))]),
};

/** @param {RunDocument} report */
export function opTable(report) {
  const { run, gpu, reasons, coverage: { basis } } = report;
  const ops = largestFirst(report.ops);
  const rows = ops.filter(isWanted);
  const matching = rows.length < ops.length ? `${count(rows.length)} of ` : "";
  return tablePanel({
    name: "ops",
    sampled: run.sampled,
    title: "Ops",
    note: matching + counted(ops.length, "row"),
    controls: ops.length > 0 && controls(report),
    empty: ops.length
      ? "No op matches. Clear the filters to see them all."
      : "No op was counted. “ampprof doctor -- python” tells whether a Python can be profiled.",
    rows,
    shown: 25,
    key: rowKey,
    columns: [
      ...opColumns(run.model, basis, ops),
      ...(gpu ? [GPU_TIME_COLUMN] : []),
      ...(reasons.length ? [REASON_COLUMN] : []),
    ],
  });
}

/**
 * @param {import("../lib/documents.js").Run} run
 * @param {Basis} basis
 * @param {import("../lib/documents.js").TreeNode} module
 */
export function ownOpTable(run, basis, { path, members, ops }) {
  return tablePanel({
    name: "module",
    sampled: run.sampled,
    title: `Own ops of ${path || NO_MODULE}`,
    note: element("span", { class: "items" },
      members.length > 1 && `${count(members.length)} modules together`,
      path && run.model && trendLink(run.model, { module: path }, "Its trend")),
    empty: "It runs no op itself.",
    rows: largestFirst(ops),
    shown: 10,
    key: rowKey,
    columns: opColumns(run.model, basis, ops),
  });
}
