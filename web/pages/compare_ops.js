// The ops of a comparison, in the whole run and in each module, ranked by their part in the change.

import { parameter, runAddress } from "../lib/address.js";
import { element, muted, spoken } from "../lib/dom.js";
import { BASIS_NAMES, capitalized, count, counted, percent, work } from "../lib/format.js";
import { choice, input, matchesSearch, toolbar } from "../widgets/controls.js";
import { NO_MODULE, SIDES, moduleLink, opLink } from "../widgets/names.js";
import { changeLabel, deltaMeter, shareBar, sharesValue } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";

/** @typedef {import("../lib/documents.js").Comparison} Comparison */
/** @typedef {import("../lib/documents.js").ComparedOp} ComparedOp */
/** @typedef {import("../lib/documents.js").ComparedModule} ComparedModule */
/** @typedef {import("../widgets/table.js").Column<ComparedOp>} Column */

const CHANGES = ["widened", "narrowed", "switched", "added", "removed", "same"];

/**
 * The filters on a table of compared ops.
 * @param {Record<string, string>} changes the titles of the kinds of change to offer
 * @param {import("../lib/dom.js").Content} [further]
 */
export function opControls(changes, further) {
  const titles = { all: "all ops", ...changes };
  const unset = parameter("q") ? "matches" : "what changed";
  return toolbar(
    ["q", "change"],
    input("q", "Search ops", "search", "Search ops and classes"),
    choice("change", "Show", unset, Object.keys(titles), titles),
    further
  );
}

/**
 * A search looks through all ops, changed or not.
 * @param {{op: string, class: string, notable: boolean, change?: string}} op
 */
export function isWanted(op) {
  const wanted = parameter("change") || (parameter("q") && "all");
  return matchesSearch("q", op.op, op.class) &&
    (wanted ? ["all", op.change].includes(wanted) : op.notable);
}

export function noOpsAdvice() {
  return ["q", "change"].some(parameter)
    ? "No op matches. Clear the filters, or choose “all ops”."
    : "No op that computes has changed. Choose “all ops” to see them anyway.";
}

/**
 * @param {"a" | "b"} side
 * @returns {Column[]}
 */
function sideColumns(side) {
  /** @param {"coverage" | "share" | "calls" | "work"} member */
  const numberColumn = (member) => ({
    name: `${side}_${member}`,
    value: (/** @type {ComparedOp} */ { [side]: seen }) => seen && seen[member],
  });
  return [
    {
      name: `${side}_dtypes`, title: SIDES[side],
      value: ({ [side]: seen }) => seen && sharesValue(seen.dtypes),
      cell: ({ [side]: seen }) => (seen ? shareBar(seen.dtypes) : muted("did not run")),
    },
    numberColumn("coverage"), numberColumn("share"), numberColumn("calls"), numberColumn("work"),
  ];
}

/**
 * An amount in both runs, written once if it is the same or if the op ran in only one.
 * @param {"calls" | "work"} member
 * @param {string} title
 * @param {(amount: number | null) => string} print
 * @returns {Column}
 */
function amountColumn(member, title, print) {
  return {
    title, style: "number wide-only",
    cell: ({ a, b }) => {
      const [before, after] = [a || b, b || a].map((seen) => print(seen && seen[member]));
      const arrow = element("span", { "aria-hidden": "true" }, " → ");
      return before === after ? after : [muted(before, arrow, spoken(" to ")), after];
    },
  };
}

/**
 * @param {Comparison} comparison
 * @returns {Column[]}
 */
function amountColumns({ basis, unit }) {
  const perStep = unit === "per_step";
  /** @param {string} name */
  const title = (name) => (perStep ? `${capitalized(name)}/step` : `Share of ${name}`);
  const calls = amountColumn("calls", title("calls"), perStep ? count : percent);
  if (!basis || basis === "calls") return [calls];
  const print = perStep ? (/** @type {number | null} */ amount) => work(amount, basis) : percent;
  return [calls, amountColumn("work", title(BASIS_NAMES[basis]), print)];
}

/**
 * @param {Comparison} comparison
 * @param {ComparedOp[]} ops all that the table may show, so that a filter keeps the bars' scale
 * @returns {Column[]}
 */
function opColumns(comparison, ops) {
  const { a, b, unit } = comparison;
  const largest = ops.reduce((most, op) => Math.max(most, Math.abs(op.contribution || 0)), 0);
  return [
    { name: "op", title: "Op", cell: (op) => opLink(op.op, (op.b ? b : a).run.model) },
    { name: "class" },
    {
      name: "contribution", title: "Contribution", style: "number",
      cell: ({ contribution }) => deltaMeter(contribution, largest),
    },
    {
      name: "change", title: "Change",
      cell: ({ change, phases }) =>
        element("span", { title: phases.join(", ") }, changeLabel(change)),
    },
    { name: "phases", value: ({ phases }) => phases.join(" ") },
    ...sideColumns("a"),
    ...sideColumns("b"),
    { name: "unit", value: () => unit },
  ];
}

/** @param {Comparison} comparison */
export function comparedOpTable(comparison) {
  const { ops } = comparison;
  const rows = ops.filter(isWanted);
  const titles = Object.fromEntries(CHANGES.map((change) =>
    [change, `${change} (${ops.filter((op) => op.change === change).length})`]));
  return tablePanel({
    name: "ops",
    sampled: comparison.a.run.sampled || comparison.b.run.sampled,
    title: "Ops",
    note: `${count(rows.length)} of ${count(ops.length)}. Contributions add up to the change.`,
    controls: opControls(titles),
    empty: noOpsAdvice(),
    rows,
    shown: 25,
    key: ({ op }) => op,
    columns: [...opColumns(comparison, ops), ...amountColumns(comparison)],
  });
}

/**
 * @param {Comparison} comparison
 * @returns {import("../widgets/table.js").Column<ComparedModule>[]}
 */
function moduleColumns({ a, b }) {
  /** @param {ComparedModule} pair */
  const cell = ({ module, modules, b: after }) => (module
    ? moduleLink(module, runAddress((after ? b : a).run, { module: modules[0] }))
    : muted(NO_MODULE));
  return [
    { name: "module", title: "Module", cell },
    { name: "modules", value: ({ modules }) => JSON.stringify(modules) },
  ];
}

/**
 * Each op that changed in a module.
 * @param {Comparison} comparison
 */
export function comparedModuleTable(comparison) {
  const { modules } = comparison;
  if (!modules || !modules.length) return null;
  const showsAll = parameter("modules.q") || parameter("modules.change");
  const rows = modules.filter((pair) => (showsAll || pair.notable) &&
    matchesSearch("modules.q", pair.op, pair.module, ...pair.modules));
  const unset = parameter("modules.q") ? "matches" : "main changes";
  return tablePanel({
    name: "modules",
    sampled: comparison.a.run.sampled || comparison.b.run.sampled,
    title: "Modules",
    note: `${count(rows.length)} of ${counted(modules.length, "change")}`,
    controls: toolbar(
      ["modules.q", "modules.change"],
      input("modules.q", "Search modules", "search", "Search modules and ops"),
      choice("modules.change", "List", unset, ["all"], { all: "all changes" })
    ),
    empty: "No such change. Clear the search, or choose “all changes”.",
    rows,
    shown: 10,
    key: ({ op, modules: paths }) => JSON.stringify([op, paths[0]]),
    columns: [...moduleColumns(comparison), ...opColumns(comparison, modules)],
  });
}
