// One run: its verdict, what it was, its findings, its timeline, and its modules, ops, kernels,
// casts and ranks.

import { here, pageAddress } from "../lib/address.js";
import { fetchDocument } from "../lib/api.js";
import { code, element, muted } from "../lib/dom.js";
import {
  BASIS_NAMES, capitalized, count, counted, joined, localTime, percent, scaled, seconds,
} from "../lib/format.js";
import { changeLink } from "../widgets/columns.js";
import { healthFacts } from "../widgets/health.js";
import { buttonLink, factList, figure, panel, row, warnings } from "../widgets/layout.js";
import {
  MARKS, frameworkName, fullName, markNames, marks, shortId, trail,
} from "../widgets/names.js";
import { dtypeLabel, ofMeasure, shareBar } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";
import { findingTable } from "./run_findings.js";
import { gpuPanels, kernelTable } from "./run_gpu.js";
import { moduleTable } from "./run_modules.js";
import { opTable } from "./run_ops.js";
import { rankTable } from "./run_ranks.js";
import { runChanges, runTimeline } from "./run_timeline.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */
/** @typedef {import("../lib/documents.js").Basis} Basis */

const HOLDERS = { weights: "Weights", gradients: "Gradients", optimizer: "Optimizer state" };

/** @param {RunDocument} report */
function coverageFigure({ run, coverage: { basis, low_precision: share } }) {
  const limit = run.complete || basis === "gpu_time" ? "" : ", in what was seen";
  if (share !== null) return figure(percent(share), ofMeasure(basis) + limit);
  const advice = basis ? "Choose another basis."
    : run.status === "running" && "This page will update itself.";
  return advice && element("p", { class: "empty" }, advice);
}

/** @param {RunDocument} report */
function coveragePanel(report) {
  const { coverage, headline } = report;
  const [title, note] = headline.split(": ").map(capitalized);
  const all = /** @type {Basis[]} */ (Object.keys(BASIS_NAMES));
  const bases = all.flatMap((basis) => [
    element("a", { href: here({ basis }), "aria-current": basis === coverage.basis && "true" },
      `By ${BASIS_NAMES[basis]}`),
    shareBar(coverage[basis]),
  ]);
  const unweighed = coverage.basis === "flops" && Number(coverage.unweighed) > 0 && element("p", {},
    muted(`FLOPs leave out ${percent(coverage.unweighed)} of matmul, conv and attention calls.`));
  return panel({ name: "coverage", title, note, action: changeLink(report) },
    coverageFigure(report), element("div", { class: "bases" }, bases), unweighed);
}

/** @param {import("../lib/documents.js").Run} run */
function statusText({ status, signal, exit_code: exitCode }) {
  if (signal) return `${status} by signal ${signal}`;
  return exitCode ? `${status} with status ${exitCode}` : status;
}

/** @param {import("../lib/documents.js").Run} run */
function rankCount({ ranks, world_size: size }) {
  return Number(size) > ranks ? `${count(ranks)} of ${count(size)}` : ranks > 1 && count(ranks);
}

/**
 * It wraps between its words, and not at a flag's hyphens.
 * @param {string} command
 */
function commandLine(command) {
  return element("code", {},
    command.split(" ").flatMap((word, i) => [i > 0 && " ", element("span", {}, word)]));
}

/** @param {RunDocument} report */
function memoryLines({ run, memory }) {
  const lines = Object.entries(HOLDERS).map(([name, title]) => {
    const labels = memory.filter(({ holder }) => holder === name)
      .flatMap(({ dtype, bytes }) => [" ", dtypeLabel(dtype, `${dtype} ${scaled(bytes, "B")}`)]);
    return labels.length > 0 &&
      element("p", { class: "dtypes holder" }, element("span", {}, title), labels, " ");
  });
  return [...lines, run.ranks > 1 && muted("Of the largest rank")];
}

/** @param {RunDocument} report */
function factPanel(report) {
  const { run, gpu } = report;
  const { git, amp } = run;
  const graphs = new Set(report.compiled.map(({ graph }) => graph)).size;
  const tags = Object.entries(run.tags).map((tag) => tag.join("=")).map((tag) =>
    element("a", { class: "tag", href: pageAddress("/", { tag }) }, tag));
  return panel({ name: "facts", title: "About this run" }, factList([
    ["Status", statusText(run)],
    ["Note", markNames(report).map((name) => MARKS[name]).join(" ")],
    ["Started", joined([localTime(run.started), run.host], " on ")],
    ["Framework", frameworkName(run)],
    ["Autocast", joined([amp.dtype, amp.level && `level ${amp.level}`], ", ") ||
      (run.kind === "live" && run.framework && "none")],
    ["Compiled", graphs > 0 && counted(graphs, "graph")],
    ["Steps", run.steps !== null && count(run.steps)],
    ["Usual step", report.step_seconds !== null &&
      joined([seconds(report.step_seconds), run.hardware], " on ")],
    ["Memory", report.memory.length > 0 && memoryLines(report)],
    ...healthFacts(report.health),
    ["Probed", report.health.probed_steps !== null && counted(report.health.probed_steps, "step")],
    ["Ranks", rankCount(run)],
    ["Overhead", run.overhead !== null &&
      `An estimated ${percent(run.overhead)} of the job's time`],
    ["Git", git && [code(git.commit.slice(0, 12)), git.branch && ` on ${git.branch}`,
      Boolean(git.dirty) && ", with uncommitted changes"]],
    ["Tags", tags.length > 0 && tags],
    ["Command", run.command && commandLine(run.command)],
    ["GPU", !gpu && run.gpu_note],
    ["Id", code(run.id)],
  ]));
}

/** @param {RunDocument} report */
function castTable({ run, casts }) {
  return casts.length > 0 && tablePanel({
    name: "casts",
    title: "Casts",
    sampled: run.sampled,
    rows: casts,
    key: (cast) => `${cast.from} ${cast.to}`,
    columns: [
      { name: "from", title: "From", cell: (cast) => dtypeLabel(cast.from) },
      { name: "to", title: "To", cell: (cast) => dtypeLabel(cast.to) },
      { name: "calls", title: "Calls", style: "number", cell: (cast) => count(cast.calls) },
      { name: "bytes", title: "Bytes", style: "number", cell: (cast) => scaled(cast.bytes, "B") },
    ],
  });
}

/** @param {RunDocument} report */
function actions({ run, previous }) {
  const href = `/api/v1/runs/${encodeURIComponent(run.id)}`;
  return [
    buttonLink(pageAddress("/compare", { a: previous && previous.id, b: run.id }), "Compare"),
    element("a", { class: "button", href, download: `ampprof-${shortId(run)}.json` }, "Export"),
  ];
}

/**
 * @param {string} selector percent-encoded
 * @returns {Promise<import("../widgets/layout.js").Page>}
 */
export async function runPage(selector) {
  /** @type {RunDocument} */
  const report = await fetchDocument(`/runs/${selector}`, { detail: "page" });
  const { run } = report;
  return {
    title: fullName(run),
    aside: [run.name && muted(run.name), ...marks(report)],
    trail: trail(run.model),
    actions: actions(report),
    live: run.status === "running",
    content: [
      row("summary", coveragePanel(report), factPanel(report)),
      runChanges(report),
      warnings("Not seen", report.blind_spots.map(({ detail }) => detail)),
      warnings("Ranks that stand out", report.rank_remarks),
      findingTable(report),
      runTimeline(report),
      ...gpuPanels(report),
      moduleTable(report),
      opTable(report),
      kernelTable(report),
      row("details", castTable(report), rankTable(report)),
    ],
  };
}
