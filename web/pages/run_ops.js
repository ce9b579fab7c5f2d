// A run's table of ops.

import { here } from "../lib/address.js";
import { BASIS_NAMES, count, counted, duration, scaled } from "../lib/format.js";
import { choice, input, matchesChoice, matchesSearch, toolbar } from "../widgets/controls.js";
import { link } from "../widgets/layout.js";
import { opLink } from "../widgets/names.js";
import { dtypeLabel, meter } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";
import { HEAVY_CLASSES, byLaunchingOp, computingTime, launchKey, timeOf } from "./run_gpu.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */
/** @typedef {import("../lib/documents.js").Op & {gpu_time_ns: number | null}} TimedOp */
/** @typedef {TimedOp & {share: number | null}} Row */

/**
 * @param {RunDocument} report
 * @returns {TimedOp[]}
 */
function withGpuTime({ ops, gpu }) {
  const launched = byLaunchingOp(gpu ? gpu.rows : []);
  return ops.map((op) => {
    const kernels = op.device !== "cpu" && launched.get(launchKey(op));
    return { ...op, gpu_time_ns: kernels ? timeOf(kernels) : null };
  });
}

/**
 * Null if the basis leaves the op out.
 * @param {TimedOp} op
 * @param {import("../lib/documents.js").Basis} basis
 */
function workOf(op, basis) {
  if (basis === "gpu_time") return op.class === "comm" ? null : op.gpu_time_ns;
  if (basis === "flops") return HEAVY_CLASSES.includes(op.class) ? op.flops : null;
  const computes = !["cast", "memory", "view"].includes(op.class);
  return computes && /^(fp|bf)\d/.test(op.dtype) ? op[basis] : null;
}

/**
 * The largest share first.
 * @param {RunDocument} report
 * @returns {Row[]}
 */
function withShares(report) {
  const { coverage, gpu } = report;
  const { basis } = coverage;
  const ops = withGpuTime(report);
  const works = ops.map((op) => (basis && coverage[basis] ? workOf(op, basis) : null));
  const total = basis === "gpu_time" && gpu
    ? computingTime(gpu.rows)
    : works.reduce((/** @type {number} */ sum, work) => sum + (work || 0), 0);
  return works.map((work, i) => ({ ...ops[i], share: work === null ? null : work / total }))
    .sort((a, b) => (b.share || 0) - (a.share || 0));
}

/** @param {Row[]} ops */
function controls(ops) {
  /** @param {"class" | "dtype" | "phase"} member */
  const values = (member) => [...new Set(ops.map((op) => op[member]))].sort();
  return toolbar(
    ["q", "ops.class", "ops.dtype", "ops.phase"],
    input("q", "Search ops", "search", "Search ops and devices"),
    choice("ops.class", "Class", "any", values("class")),
    choice("ops.dtype", "Dtype", "any", values("dtype")),
    choice("ops.phase", "Phase", "any", values("phase"))
  );
}

/** @type {import("../widgets/table.js").Column<Row>} */
const GPU_TIME_COLUMN = {
  name: "gpu_time_ns", title: "GPU time", style: "number",
  cell: ({ op, gpu_time_ns: time }) =>
    time !== null && link(`${here({ "kernels.op": op })}#kernels`, duration(time)),
};

/** @param {RunDocument} report */
export function opTable(report) {
  const { run, gpu, coverage: { basis } } = report;
  const ops = withShares(report);
  const rows = ops.filter((op) => matchesSearch("q", op.op, op.device) &&
    matchesChoice("ops.class", op.class) && matchesChoice("ops.dtype", op.dtype) &&
    matchesChoice("ops.phase", op.phase));
  const matching = rows.length < ops.length ? `${count(rows.length)} of ` : "";
  return tablePanel({
    name: "ops",
    title: "Ops",
    note: matching + counted(ops.length, "row"),
    controls: ops.length > 0 && controls(ops),
    empty: ops.length
      ? "No op matches. Clear the filters to see them all."
      : "No op was counted. “ampprof doctor -- python” tells whether a Python can be profiled.",
    rows,
    shown: 25,
    key: (op) => `${launchKey(op)} ${op.device}`,
    columns: [
      { name: "op", title: "Op", cell: ({ op }) => opLink(op, run.model) },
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
      ...(gpu ? [GPU_TIME_COLUMN] : []),
    ],
  });
}
