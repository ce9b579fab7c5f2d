// How runs, models and ops are named and linked, and the marks that qualify a run's numbers.

import { pageAddress, runAddress } from "../lib/address.js";
import { element, muted } from "../lib/dom.js";
import { joined } from "../lib/format.js";
import { link } from "./layout.js";

/** @typedef {import("../lib/documents.js").Run} Run */
/** @typedef {import("../lib/documents.js").RunSummary} RunSummary */

// What a comparison calls the kernels that no op launched.
const NO_OP = "(outside any op)";
export const NO_MODULE = "(outside any module)";
export const SIDES = { a: "Before", b: "After" };

/** @type {Record<string, string>} */
export const MARKS = {
  running: "It is still running, so its numbers will change.",
  failed: "The job ended with an error.",
  killed: "The job was ended by a signal.",
  lost: "Nobody saw how the job ended.",
  static: "Read from a saved program: the counts are those of one pass.",
  trace: "Imported from a profiler trace.",
  incomplete: "Some of its work was not seen.",
  sampled: "Part of the job was observed, and the counts are scaled up from it.",
  estimated: "The GPU was traced for a part of the run, and its figures are scaled up from that.",
};

/** @param {{op: string | null, dtype: string, phase: string}} row */
export function opKey({ op, dtype, phase }) {
  return JSON.stringify([op, dtype, phase]);
}

/**
 * The start of a generated id, and all of a chosen one.
 * @param {{id: string}} run
 */
export function shortId(run) {
  return /^[0-9a-f]{16}$/.test(run.id) ? run.id.slice(0, 8) : run.id;
}

/** @param {Run} run */
export function versionName(run) {
  return run.version || run.name || shortId(run);
}

/** @param {Run} run */
export function fullName(run) {
  return joined([run.model || shortId(run), run.version], " @ ");
}

/**
 * Two runs, each by the broadest name that tells them apart.
 * @param {Run} a
 * @param {Run} b
 */
export function pairName(a, b) {
  if (a.model !== b.model) return `${fullName(a)} → ${fullName(b)}`;
  if (versionName(a) !== versionName(b)) return `${versionName(a)} → ${versionName(b)}`;
  return [a, b].map((run) => (a.name !== b.name && run.name) || shortId(run)).join(" → ");
}

/** @param {Run} run */
export function frameworkName(run) {
  return joined([run.framework, run.framework_version]);
}

/**
 * None for an ordinary finished run.
 * @param {RunSummary} summary
 */
export function markNames({ run, gpu }) {
  const names = [run.status, run.kind, !run.complete && "incomplete", run.sampled && "sampled",
    gpu && gpu.estimated && "estimated"];
  return Object.keys(MARKS).filter((name) => names.includes(name));
}

/** @param {RunSummary} summary */
export function marks(summary) {
  return markNames(summary).flatMap((name) =>
    [" ", element("span", { class: `badge ${name}`, title: MARKS[name] }, name)]);
}

/** @param {RunSummary[]} summaries */
export function anyRunning(summaries) {
  return summaries.some(({ run }) => run.status === "running");
}

/**
 * @param {Run} run
 * @param {string} text
 */
export function runLink(run, text = run.name || shortId(run)) {
  return element("a", { href: runAddress(run), class: "name", title: text }, text);
}

/** @param {string | null} model */
export function modelLink(model) {
  const href = pageAddress("/trend", { model });
  return model ? element("a", { href, class: "name", title: model }, model) : null;
}

/**
 * The links that lead down to one of a model's pages.
 * @param {string | null} model
 */
export function trail(model = null) {
  return [link(pageAddress("/"), "Runs"), modelLink(model)];
}

/**
 * An op's or a module's name, which may wrap between its parts.
 * @param {string} name
 */
function wrappable(name) {
  return name.split(/(?=[_.]|::)/).flatMap((part, i) => [i > 0 && element("wbr", {}), part]);
}

/**
 * @param {string} path
 * @param {string} href of a run's page on which the module is selected
 */
export function moduleLink(path, href) {
  return element("code", { class: "module" }, link(`${href}#module`, ...wrappable(path)));
}

/**
 * Leads to the trend of a module or of a reason.
 * @param {string} model
 * @param {{module: string} | {reason: string}} subject
 * @param {import("../lib/dom.js").Content} content
 */
export function trendLink(model, subject, content) {
  const href = pageAddress("/trend", { model, ...subject });
  const title = `The trend of ${Object.values(subject)}`;
  return element("a", { href, title }, content);
}

/**
 * Leads to the op's history, which needs a model.
 * @param {string | null} op
 * @param {string | null} model
 */
export function opLink(op, model) {
  if (op === null || op === NO_OP) return muted(NO_OP);
  const name = wrappable(op);
  return element("code", { class: "op" },
    model ? link(pageAddress("/op", { model, op }), ...name) : name);
}
