// A run's table of ops, and that of one of its modules.

import { here } from "../lib/address.js";
import { BASIS_NAMES, count, counted, duration, percent, scaled } from "../lib/format.js";
import { countedBasis, grouped, opKey, sharesBy, sum, workOf } from "../lib/work.js";
import { choice, input, matchesChoice, matchesSearch, toolbar } from "../widgets/controls.js";
import { reasonLabel } from "../widgets/findings.js";
import { link } from "../widgets/layout.js";
import { opLink } from "../widgets/names.js";
import { dtypeLabel, meter } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";
import { computingTime, timeOf } from "./run_gpu.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */
/** @typedef {import("../lib/documents.js").Basis} Basis */
/** @typedef {import("../lib/documents.js").Op} Op */
/** @typedef {Op & {share: number | null}} SharedOp */
/** @typedef {{gpu_time_ns: number | null, reasons: [string, number][]}} Details */
/** @typedef {SharedOp & Details} Row */

/** @param {Op} op */
function rowKey(op) {
  return `${opKey(op)} ${op.device}`;
}

/**
 * Adds each op's GPU time, and each reason's share of its calls, the largest first.
 * @param {RunDocument} report
 * @returns {(Op & Details)[]}
 */
function withDetails({ ops, gpu, reasons }) {
  const launched = grouped(gpu ? gpu.rows : [], opKey);
  const explained = grouped(reasons, opKey);
  return ops.map((op) => {
    const kernels = op.device !== "cpu" && launched.get(opKey(op));
    const parts = explained.get(opKey(op)) || [];
    const shares = sharesBy(parts, ({ reason }) => reason, "calls");
    return {
      ...op,
      gpu_time_ns: kernels ? timeOf(kernels) : null,
      reasons: Object.entries(shares || {}).sort(([, a], [, b]) => b - a),
    };
  });
}

/**
 * The largest share first.
 * @template {Op} Some
 * @param {Some[]} ops
 * @param {(op: Some) => number | null} work
 * @param {number} total
 * @returns {(Some & SharedOp)[]}
 */
function ranked(ops, work, total) {
  return ops.map((op) => ({ ...op, share: work(op) === null ? null : Number(work(op)) / total }))
    .sort((a, b) => (b.share || 0) - (a.share || 0));
}

/**
 * @param {RunDocument} report
 * @returns {Row[]}
 */
function withShares(report) {
  const { coverage, gpu } = report;
  const { basis } = coverage;
  const ops = withDetails(report);
  /** @param {Op & Details} op */
  const work = (op) => {
    if (!basis || !coverage[basis] || (basis === "gpu_time" && op.class === "comm")) return null;
    return basis === "gpu_time" ? op.gpu_time_ns : workOf(op, basis);
  };
  const total = basis === "gpu_time" && gpu ? computingTime(gpu.rows) : sum(ops.map(work));
  return ranked(ops, work, total);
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
      choice("ops.reason", "Reason", "any", distinct(reasons.map(({ reason }) => reason)))
  );
}

/** @param {Row} op */
function isWanted(op) {
  return matchesSearch("q", op.op, op.device) && matchesChoice("ops.class", op.class) &&
    matchesChoice("ops.dtype", op.dtype) && matchesChoice("ops.phase", op.phase) &&
    matchesChoice("ops.reason", ...op.reasons.map(([reason]) => reason));
}

/**
 * @param {string | null} model
 * @param {Basis | null} basis
 * @returns {import("../widgets/table.js").Column<SharedOp>[]}
 */
function opColumns(model, basis) {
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
  ];
}

/** @type {import("../widgets/table.js").Column<Row>} */
const GPU_TIME_COLUMN = {
  name: "gpu_time_ns", title: "GPU time", style: "number",
  cell: ({ op, gpu_time_ns: time }) =>
    time !== null && link(`${here({ "kernels.op": op })}#kernels`, duration(time)),
};

/** @param {[string, number]} part */
function reasonText([reason, share]) {
  return share < 1 ? `${reason} ${percent(share)}` : reason;
}

/** @type {import("../widgets/table.js").Column<Row>} */
const REASON_COLUMN = {
  name: "reasons", title: "Reason", style: "reasons",
  value: ({ reasons }) => reasons.map(reasonText).join(", ") || null,
  cell: ({ reasons }) =>
    reasons.flatMap((part, i) => [i > 0 && " ", reasonLabel(part[0], reasonText(part))]),
};

/** @param {RunDocument} report */
export function opTable(report) {
  const { run, gpu, reasons, coverage: { basis } } = report;
  const ops = withShares(report);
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
      ...opColumns(run.model, basis),
      ...(gpu ? [GPU_TIME_COLUMN] : []),
      ...(reasons.length ? [REASON_COLUMN] : []),
    ],
  });
}

/**
 * The same op in several layers, as one row.
 * @param {Op[]} parts
 * @returns {Op}
 */
function addedUp(parts) {
  /** @param {(number | null)[]} amounts */
  const known = (amounts) => (amounts.includes(null) ? null : sum(amounts));
  return {
    ...parts[0],
    calls: sum(parts.map(({ calls }) => calls)),
    flops: known(parts.map(({ flops }) => flops)),
    bytes: known(parts.map(({ bytes }) => bytes)),
  };
}

/**
 * @param {RunDocument} report
 * @param {import("../lib/modules.js").Module} module
 */
export function ownOpTable({ run, ops, coverage }, { path, members, own }) {
  const basis = countedBasis(coverage);
  /** @param {Op} op */
  const work = (op) => workOf(op, basis);
  return tablePanel({
    name: "module",
    sampled: run.sampled,
    title: `Own ops of ${path}`,
    note: members.length > 1 && `${count(members.length)} modules together`,
    empty: "It runs no op itself.",
    rows: ranked([...grouped(own, rowKey).values()].map(addedUp), work, sum(ops.map(work))),
    shown: 10,
    key: rowKey,
    columns: opColumns(run.model, basis),
  });
}
