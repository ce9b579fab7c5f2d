// Two runs side by side: the verdict, the findings, the timelines, and what changed around and in
// the model.

import { compareAddress, pageAddress, parameter } from "../lib/address.js";
import { fetchDocument } from "../lib/api.js";
import { element, muted } from "../lib/dom.js";
import { capitalized, counted, joined, localTime, percent } from "../lib/format.js";
import { choice, toolbar } from "../widgets/controls.js";
import { healthList } from "../widgets/health.js";
import { buttonLink, figure, panel, warnings } from "../widgets/layout.js";
import {
  SIDES, anyRunning, frameworkName, fullName, marks, pairName, runLink, shortId, trail,
} from "../widgets/names.js";
import { deltaLabel, shareBar, sharesOf } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";
import { comparedFindingTable } from "./compare_findings.js";
import { comparedModuleTable, comparedOpTable } from "./compare_ops.js";
import { comparedChanges, comparedTimeline, speedSentence } from "./compare_timeline.js";

/** @typedef {import("../lib/documents.js").Comparison} Comparison */
/** @typedef {import("../lib/documents.js").Run} Run */
/** @typedef {import("../widgets/layout.js").Page} Page */

/** @type {Record<string, string | undefined>} */
const SETTING_NAMES = { amp_dtype: "Autocast dtype", amp_level: "AMP level" };
const WORDS_OF_CONTEXT = 4;

/**
 * @param {"a" | "b"} side
 * @param {Run | null} chosen its model's recent runs are offered; with none, every model's
 */
async function runChoice(side, chosen) {
  /** @type {import("../lib/documents.js").RunList} */
  const list = await fetchDocument("/runs", { model: chosen && chosen.model });
  const runs = [...list.runs.map(({ run }) => run), ...(chosen ? [chosen] : [])];
  const titles = Object.fromEntries(runs.map((run) => [run.id, joined(
    [chosen ? run.version : fullName(run), run.name || shortId(run), localTime(run.started)], " · "
  )]));
  const ids = runs.map((run) => run.id);
  return choice(side, SIDES[side], "choose a run", ids, titles, chosen ? chosen.id : undefined);
}

/** @returns {Promise<Page>} */
async function choicePage() {
  const choices = await Promise.all([runChoice("a", null), runChoice("b", null)]);
  const advice = "Choose two recent runs here, or pick any two in the list of runs.";
  return {
    title: "Compare",
    trail: trail(),
    content: [panel({ name: "choose", title: "Two runs are needed" },
      toolbar([], ...choices), element("p", { class: "empty" }, advice))],
  };
}

/**
 * @param {Comparison} comparison
 * @param {"a" | "b"} side
 * @param {import("../lib/dom.js").Content} chooser
 */
function sideCard(comparison, side, chooser) {
  const { run, coverage, health } = comparison[side];
  const gpu = comparison.gpu && comparison.gpu[side];
  const facts = [frameworkName(run), run.steps !== null && counted(run.steps, "step"),
    gpu && `Tensor Cores ${percent(gpu.tensor_core)}`,
    gpu && gpu.traced_share !== 1 && `${percent(gpu.traced_share)} traced`];
  return element(
    "div",
    { class: "side", role: "group", "aria-label": `${SIDES[side]}: ${fullName(run)}` },
    chooser,
    figure(percent(coverage.low_precision),
      runLink(run, fullName(run)), ...marks({ run, coverage, gpu })),
    shareBar(sharesOf(coverage)),
    element("p", {}, muted(joined(facts, " · "))),
    healthList(health)
  );
}

/** @param {Comparison} comparison */
async function verdictPanel(comparison) {
  const { a, b, delta, gpu, verdict } = comparison;
  const [before, after] = await Promise.all([runChoice("a", a.run), runChoice("b", b.run)]);
  const change = element(
    "div",
    { class: "difference" },
    figure(deltaLabel(delta), "percentage points"),
    gpu && element("p", {}, deltaLabel(gpu.tensor_core_delta), muted(" on Tensor Cores"))
  );
  return panel({ name: "verdict", title: capitalized(verdict) }, element("div", { class: "sides" },
    sideCard(comparison, "a", before), change, sideCard(comparison, "b", after)),
  speedSentence(comparison));
}

/**
 * Marks the words that the other side lacks, and skips a long start that both have, so that one
 * flag stands out in a command.
 * @param {string | null} text
 * @param {string | null} other
 */
function differingWords(text, other) {
  const [words, others] = [text, other].map((each) => (each ? each.split(" ") : []));
  if (!text || !words.some((word) => others.includes(word))) return text;
  const inCommon = [...words, null].findIndex((word, i) => word !== others[i]);
  const skipped = Math.max(0, inCommon - WORDS_OF_CONTEXT);
  const shown = words.slice(skipped).flatMap((word, i) =>
    [i > 0 && " ", others.includes(word) ? muted(word) : element("mark", {}, word)]);
  return element("span", { title: text }, skipped > 0 && muted("…\u00a0"), shown);
}

/** @param {Comparison} comparison */
function settingTable({ environment }) {
  /** @param {string} name */
  const title = (name) => (name.startsWith("tag.")
    ? `Tag ${name.slice("tag.".length)}`
    : SETTING_NAMES[name] || capitalized(name.replace(/_/g, " ")));
  return tablePanel({
    name: "environment",
    title: "Around the model",
    empty: "No recorded setting differs, such as the commit, the framework or the device.",
    rows: environment,
    keepsOrder: true,
    key: ({ name }) => name,
    columns: [
      { name: "name", title: "Setting", cell: ({ name }) => title(name) },
      ...(/** @type {const} */ (["a", "b"])).map((side) => ({
        name: side, title: SIDES[side], style: "wraps",
        cell: (/** @type {Comparison["environment"][0]} */ setting) =>
          differingWords(setting[side], setting[side === "a" ? "b" : "a"]),
      })),
    ],
  });
}

/** @returns {Promise<Page>} */
export async function comparePage() {
  if (!parameter("a") || !parameter("b")) return choicePage();
  /** @type {Comparison} */
  const comparison = await fetchDocument("/compare", { a: parameter("a"), b: parameter("b") });
  const [a, b] = [comparison.a.run, comparison.b.run];
  const model = a.model === b.model ? b.model : null;
  return {
    title: pairName(a, b),
    trail: trail(model),
    actions: [
      buttonLink(compareAddress(b, a), "Swap"),
      model && buttonLink(pageAddress("/matrix", { model }), "Ops by version"),
    ],
    live: anyRunning([comparison.a, comparison.b]),
    content: [
      await verdictPanel(comparison),
      warnings("Take care", comparison.warnings.map(({ detail }) => detail)),
      comparedChanges(comparison),
      comparedFindingTable(comparison),
      comparedTimeline(comparison),
      settingTable(comparison),
      comparedModuleTable(comparison),
      comparedOpTable(comparison),
    ],
  };
}
