// What a run's GPU did: the Tensor Core share, the ops that missed them, and every kernel.

import { here } from "../lib/address.js";
import { element, muted } from "../lib/dom.js";
import { count, counted, duration, joined, percent } from "../lib/format.js";
import { HEAVY_CLASSES, grouped, opKey, sum } from "../lib/work.js";
import { choice, input, matchesChoice, matchesSearch, toolbar } from "../widgets/controls.js";
import { figure, link, panel, warnings } from "../widgets/layout.js";
import { opLink } from "../widgets/names.js";
import { dtypeLabel, meter } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */
/** @typedef {import("../lib/documents.js").Gpu} Gpu */
/** @typedef {import("../lib/documents.js").Kernel} Kernel */

/** @param {Kernel[]} kernels */
export function timeOf(kernels) {
  return sum(kernels.map((kernel) => kernel.time_ns));
}

/**
 * The time that shares are of: all but communication.
 * @param {Kernel[]} kernels
 */
export function computingTime(kernels) {
  return timeOf(kernels.filter((kernel) => kernel.class !== "comm"));
}

/**
 * False for the kernels around a product, which transpose, pad or add up.
 * @param {Kernel} row
 */
function multiplies({ kernel }) {
  if (/split_k_kernel|segment_k_reduction|cuda_reorder_|ReduceSplitK/.test(kernel)) return false;
  return /gemm|gemv|cudnn_|convol|_engine|depthwise|fmha/i.test(kernel);
}

/**
 * As in the command line's summary: an op that never got to the Tensor Cores missed them with all
 * its kernels, and one that did only where it multiplied without them.
 * @param {Kernel[]} kernels those of one op
 */
function missedKernels(kernels) {
  const plain = kernels.filter((kernel) => kernel.tensor_core === "no");
  const missed = plain.length === kernels.length ? plain : plain.filter(multiplies);
  return missed.filter((kernel) => HEAVY_CLASSES.includes(kernel.class));
}

/** @param {Gpu} gpu */
function tensorCoreFigure({ rows, tensor_core: share }) {
  const unsure = computingTime(rows.filter((kernel) => kernel.tensor_core === "unknown"));
  return figure(percent(share), "of computing time on Tensor Cores",
    unsure > 0 && `, and perhaps another ${percent(unsure / computingTime(rows))}`);
}

/**
 * @param {Gpu} gpu
 * @param {import("../lib/documents.js").Run} run
 */
function figures(gpu, run) {
  const communication = timeOf(gpu.rows) - computingTime(gpu.rows);
  const gaps = joined([
    communication > 0 && `${percent(communication / gpu.time_ns)} of it communication`,
    gpu.kernels > gpu.attributed && `${count(gpu.kernels - gpu.attributed)} outside any op`,
    gpu.dropped > 0 && `${count(gpu.dropped)} more dropped`,
    gpu.untimed > 0 && `${count(gpu.untimed)} not timed`,
  ], ", ");
  const note = gpu.estimated && "Estimated: scaled up from the windows that were traced";
  return panel({ name: "gpu", title: "GPU", note }, element(
    "div",
    { class: "figures" },
    tensorCoreFigure(gpu),
    figure(duration(gpu.time_ns), joined([`in ${counted(gpu.kernels, "kernel")}`, gaps], "; ")),
    // A trace does not know what share of its job it holds.
    run.kind !== "trace" && figure(percent(gpu.traced_share), "of the run was traced")
  ));
}

/**
 * @param {Gpu} gpu
 * @param {import("../lib/documents.js").Run} run
 */
function missedTable(gpu, run) {
  const rows = [...grouped(gpu.rows, opKey).values()]
    .map(missedKernels)
    .filter((kernels) => timeOf(kernels) > 0)
    .map((kernels) => ({ ...kernels[0], time_ns: timeOf(kernels) }))
    .sort((a, b) => b.time_ns - a.time_ns);
  /** @param {Kernel} row */
  const itsKernels = ({ op }) => `${here({ "kernels.op": op, "kernels.tc": "no" })}#kernels`;
  return rows.length > 0 && tablePanel({
    name: "missed",
    sampled: run.sampled,
    title: "Missed the Tensor Cores",
    note: "Matmul, conv and attention ops, by their time without them",
    rows,
    shown: 5,
    key: opKey,
    columns: [
      { name: "op", title: "Op", cell: ({ op }) => opLink(op, run.model) },
      { name: "dtype", title: "Dtype", cell: ({ dtype }) => dtypeLabel(dtype) },
      { name: "phase", title: "Phase" },
      { name: "kernel", title: "Costliest kernel", style: "fill wide-only", cell: kernelName },
      {
        name: "time_ns", title: "Time", style: "number",
        cell: (row) => link(itsKernels(row), duration(row.time_ns)),
      },
      shareColumn(gpu),
    ],
  });
}

/**
 * Names run to thousands of characters, so one takes a line until it is opened.
 * @param {Kernel} row
 */
function kernelName({ kernel }) {
  return element("code", { class: "clipped", tabindex: "0" }, kernel);
}

/**
 * @param {Gpu} gpu
 * @returns {import("../widgets/table.js").Column<Kernel>}
 */
function shareColumn(gpu) {
  const total = computingTime(gpu.rows);
  /** @param {Kernel} row */
  const value = (row) => (total && row.class !== "comm" ? row.time_ns / total : null);
  return {
    name: "share", title: "Share", style: "number", value,
    cell: (row) => meter(value(row), row.kernel_dtype),
  };
}

/** @param {RunDocument} report */
export function gpuPanels({ run, gpu }) {
  if (!gpu) return [];
  return [
    figures(gpu, run),
    warnings("GPU", run.gpu_note ? [run.gpu_note] : []),
    missedTable(gpu, run),
  ];
}

/** @param {RunDocument} report */
export function kernelTable({ run, gpu }) {
  if (!gpu) return null;
  const ops = [...new Set(gpu.rows.map(({ op }) => op || ""))].sort();
  return tablePanel({
    name: "kernels",
    sampled: run.sampled,
    title: "Kernels",
    note: "Under the op that launched them",
    controls: toolbar(
      ["kernels.q", "kernels.op", "kernels.tc"],
      input("kernels.q", "Search kernels", "search", "Search kernels, families, dtypes"),
      choice("kernels.op", "Op", "any", ops),
      choice("kernels.tc", "Tensor Cores", "any", ["yes", "no", "unknown"])
    ),
    empty: "No kernel matches. Clear the filters to see them all.",
    rows: gpu.rows.filter((row) =>
      matchesSearch("kernels.q", row.kernel, row.family, row.kernel_dtype) &&
      matchesChoice("kernels.op", row.op || "") && matchesChoice("kernels.tc", row.tensor_core)),
    shown: 25,
    key: (row) => opKey(row) + row.kernel,
    columns: [
      { name: "op", title: "Op", cell: ({ op }) => opLink(op, run.model) },
      { name: "class" },
      { name: "dtype" },
      { name: "phase", title: "Phase", style: "wide-only" },
      { name: "kernel", title: "Kernel", style: "fill", cell: kernelName },
      { name: "family" },
      { name: "kernel_dtype", title: "Ran in", cell: (row) => dtypeLabel(row.kernel_dtype) },
      {
        name: "tensor_core", title: "Tensor Cores",
        cell: ({ tensor_core: use }) => (use === "yes" ? use : muted(use)),
      },
      { name: "kernels", title: "Count", style: "number", cell: (row) => count(row.kernels) },
      { name: "time_ns", title: "Time", style: "number", cell: (row) => duration(row.time_ns) },
      shareColumn(gpu),
    ],
  });
}
