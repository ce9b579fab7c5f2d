// A run's module tree: an indented table with a bar for each module's work.

import { here, parameter, parameterList } from "../lib/address.js";
import { code, element, muted } from "../lib/dom.js";
import { BASIS_NAMES, capitalized, count, counted, percent, work } from "../lib/format.js";
import { NO_MODULE, flattened, moduleTree, ranges } from "../lib/modules.js";
import { countedBasis, sharesBy, sum } from "../lib/work.js";
import { input, matchesSearch, toolbar } from "../widgets/controls.js";
import { panel } from "../widgets/layout.js";
import { DTYPES, dtypeLabels, stackedBar } from "../widgets/shares.js";
import { tablePanel } from "../widgets/table.js";
import { ownOpTable } from "./run_ops.js";

/** @typedef {import("../lib/documents.js").RunDocument} RunDocument */
/** @typedef {import("../lib/modules.js").Module} Module */
/** @typedef {import("../lib/modules.js").Basis} Basis */
/** @typedef {import("../widgets/table.js").Column<Module>} Column */

/** Whole levels of the tree start open while they fit in so many rows. */
const ROWS_OPENED = 20;
const ROWS_SHOWN = 50;

/** @type {Record<string, string | undefined>} */
const WHY_NO_MODULES = {
  trace: "A profiler trace is read for its ops and kernels, which do not name their modules. " +
    "Run the job under “ampprof run” to see them.",
  static: "A saved program is a flat list of ops, without the layers that made them. " +
    "Run the job under “ampprof run” to see them.",
};

/**
 * The modules that pass a test, and those above them.
 * @param {Module[]} all parents before their children
 * @param {(module: Module) => boolean} test
 */
function leadingTo(all, test) {
  /** @type {Set<Module>} */
  const found = new Set();
  for (const module of [...all].reverse()) {
    if (module.children.some((child) => found.has(child)) || test(module)) found.add(module);
  }
  return found;
}

/**
 * The rows to show, which are open, and which is selected. The address names a folded row by any
 * one of its layers, so it holds while a live run's folds change.
 * @param {Module[]} tree
 */
function treeState(tree) {
  const all = flattened(tree);
  const path = parameter("module") || "";
  const selected = all.find(({ members }) => members.includes(path));
  const isSearch = Boolean(parameter("tree.q"));
  const wanted = leadingTo(all, (module) => (isSearch
    ? [module.path, ...module.members].some((each) => matchesSearch("tree.q", each))
    : module === selected || module.findings.length > 0));
  const depths = all.map(({ depth }) => depth).sort((a, b) => a - b);
  const levels = depths.length > ROWS_OPENED ? depths[ROWS_OPENED] : Infinity;
  const [opened, closed] = ["tree.open", "tree.closed"].map(parameterList);
  /** @param {Module} module */
  const isOpen = (module) => !closed.some((each) => module.members.includes(each)) &&
    (wanted.has(module) || module.depth + 1 < levels ||
      opened.some((each) => module.members.includes(each)));
  const rows = flattened(tree, isOpen).filter((module) => !isSearch || wanted.has(module));
  return { rows, isOpen, selected };
}

/**
 * @param {Module} module
 * @param {boolean} isOpen
 */
function toggle({ path, members, children }, isOpen) {
  if (!children.length) return element("span", { class: "toggle" });
  /** @type {(name: string, has: boolean) => string[]} */
  const listed = (name, has) =>
    [...parameterList(name).filter((each) => !members.includes(each)), has ? members[0] : ""];
  const href = here({
    "tree.open": listed("tree.open", !isOpen),
    "tree.closed": listed("tree.closed", isOpen),
  });
  const label = `Modules in ${path}`;
  return element("a", { class: "toggle", href, "aria-label": label, "aria-expanded": `${isOpen}` });
}

/**
 * A closed module answers for the findings below it.
 * @param {Module} module
 * @param {boolean} isOpen
 */
function findingMarks({ findings, children }, isOpen) {
  const inside = new Set(isOpen ? [] : flattened(children).flatMap((child) => child.findings));
  const texts = [...new Set(findings.map(({ reason }) => reason))];
  if (inside.size) texts.push(`${counted(inside.size, "finding")} inside`);
  return texts.flatMap((text) =>
    [" ", element("a", { class: "reason badge", href: `${here({})}#findings` }, text)]);
}

/**
 * @param {Module} module
 * @param {ReturnType<treeState>} state
 */
function nameCell(module, { isOpen, selected }) {
  const { path, names, members, depth } = module;
  const isFolded = names.length > 1;
  const name = element("a", {
    href: here({ module: module === selected ? null : members[0] }),
    title: path, "aria-label": path, "aria-current": module === selected && "true",
  }, code(isFolded ? "*" : names[0]));
  const cell = element("span", { class: "branch" }, toggle(module, isOpen(module)),
    element("span", {}, name,
      isFolded && muted(` ×${count(names.length)} `, element("small", {}, `(${ranges(names)})`)),
      findingMarks(module, isOpen(module))));
  cell.style.setProperty("--depth", `${depth}`);
  return cell;
}

/**
 * @param {Basis} basis
 * @param {number} total the run's work
 * @returns {Column[]}
 */
function workColumns(basis, total) {
  /** @param {Module} module */
  const dtypes = ({ ops }) => sharesBy(ops, ({ dtype }) => dtype, basis);
  /** @param {Module} module */
  const share = (module) => (module.work ? module.work / total : null);
  /** @param {Module} module */
  const bar = (module) => stackedBar(module.work ? dtypes(module) : null, module.work / total);
  return [
    { name: "basis", value: () => basis },
    {
      name: "work", title: capitalized(BASIS_NAMES[basis]), style: "number wide-only",
      cell: (module) => module.work > 0 && work(module.work, basis),
    },
    {
      name: "share", title: "Share", style: "sized", value: share,
      cell: (module) =>
        element("span", {}, element("span", {}, percent(share(module))), bar(module)),
    },
    {
      title: "Dtypes", style: "mix",
      cell: (module) => dtypes(module) && [
        dtypeLabels(dtypes(module)), !module.work && muted(" by calls"),
      ],
    },
    ...DTYPES.filter((dtype) => /^(fp|bf)/.test(dtype)).map((dtype) => ({
      name: dtype,
      value: (/** @type {Module} */ module) =>
        (module.work ? (dtypes(module) || {})[dtype] || 0 : null),
    })),
  ];
}

/** @param {import("../lib/documents.js").Run} run */
function noModules({ kind, status }) {
  const why = WHY_NO_MODULES[kind] ||
    `No op could be placed in a module${status === "running" ? " yet" : ""}.`;
  return panel({ name: "tree", title: "No modules", note: why });
}

/** @param {RunDocument} report */
export function moduleTable(report) {
  const { run, coverage } = report;
  if (!report.by_module.some(({ module }) => module)) return noModules(run);
  const basis = countedBasis(coverage);
  const tree = moduleTree(report, basis, true);
  const state = treeState(tree);
  const { rows, selected } = state;
  const fallback = coverage.basis && coverage.basis !== basis &&
    `, for want of ${BASIS_NAMES[coverage.basis]}`;
  return tablePanel({
    name: "tree",
    sampled: run.sampled,
    title: "Modules",
    note: `Sized by ${BASIS_NAMES[basis]}${fallback || ""}. Choose one to see its own ops.`,
    controls: toolbar(["tree.q"], input("tree.q", "Search modules", "search")),
    empty: "No module matches. Clear the filter to see them all.",
    rows,
    shown: Math.max(ROWS_SHOWN, rows.findIndex((module) => module === selected) + 1),
    keepsOrder: true,
    key: ({ members }) => members[0],
    detail: (module) => module === selected && ownOpTable(report, module),
    allRows: async () => flattened(moduleTree(report, basis, false))
      .filter(({ path }) => matchesSearch("tree.q", path)),
    columns: [
      {
        name: "module", title: "Module", cell: (module) => nameCell(module, state),
        value: ({ path }) => (path === NO_MODULE ? null : path),
      },
      { name: "depth" },
      ...workColumns(basis, sum(tree.map((module) => module.work))),
      { name: "findings", value: ({ findings }) => findings.map(({ reason }) => reason).join(" ") },
    ],
  });
}
