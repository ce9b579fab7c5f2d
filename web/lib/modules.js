// A run's modules as a tree, in which repeated layers are folded.

import { HEAVY_CLASSES, grouped, sum, workOf } from "./work.js";

/** @typedef {import("./documents.js").Finding} Finding */
/** @typedef {import("./documents.js").Op} Op */
/** @typedef {ReturnType<typeof import("./work.js").countedBasis>} Basis */

/**
 * One module, or several layers that are alike.
 * @typedef {object} Module
 * @property {string} path with `*` where layers are folded
 * @property {string[]} members the whole paths that it stands for
 * @property {string[]} names the last part of the path; several if it is folded just there
 * @property {number} depth
 * @property {Op[]} own the ops of each member, without those of its children
 * @property {Op[]} ops with its children's
 * @property {number} work of `ops`
 * @property {Finding[]} findings that entered here
 * @property {Module[]} children the largest first
 */

/**
 * @typedef {object} Branch a module as it was reported
 * @property {string} name
 * @property {string} path
 * @property {Op[]} ops
 * @property {Finding[]} findings
 * @property {Map<string, Branch>} children
 * @property {string} [shape] equal in branches that may be folded
 */

export const NO_MODULE = "(outside any module)";

const collator = new Intl.Collator("en", { numeric: true });

/**
 * @param {string} name
 * @param {string} path
 * @returns {Branch}
 */
function newBranch(name, path) {
  return { name, path, ops: [], findings: [], children: new Map() };
}

/**
 * Makes the branch, and those above it, if need be.
 * @param {Branch} root
 * @param {string} path
 */
function branchAt(root, path) {
  const names = /^\(.*\)$/.test(path) ? [path] : path.split(".");
  return names.reduce((parent, name, i) => {
    const child = parent.children.get(name) || newBranch(name, names.slice(0, i + 1).join("."));
    parent.children.set(name, child);
    return child;
  }, root);
}

/**
 * How autograd casts and adds up gradients depends on a layer's place in the stack.
 * @param {Op} op
 */
function tellsLayersApart(op) {
  return op.phase !== "backward" || HEAVY_CLASSES.includes(op.class);
}

/**
 * Layers are alike if all their modules have the same ops, dtypes and findings.
 * @param {Branch} branch
 * @param {Map<unknown, number>} ids keep a shape short, however much is below it
 */
function markShapes(branch, ids) {
  /** @param {unknown} value */
  const id = (value) => ids.get(value) || ids.set(value, ids.size + 1).size;
  const children = [...branch.children.values()];
  for (const child of children) markShapes(child, ids);
  const ops = branch.ops.filter(tellsLayersApart).map(({ op, dtype }) => `${dtype} ${op}`);
  branch.shape = `${id(JSON.stringify([
    [...new Set(ops)].sort(),
    branch.findings.map(id),
    children.map(({ name, shape }) => `${shape} ${name}`).sort(),
  ]))}`;
}

/**
 * @param {Branch} branch
 * @param {boolean} folds
 */
function foldKey({ name, shape }, folds) {
  return folds && /^\d+$/.test(name) ? `shape ${shape}` : `name ${name}`;
}

/**
 * @param {Branch[]} parents
 * @param {{prefix: string, depth: number, basis: Basis, folds: boolean}} place
 * @returns {Module[]}
 */
function modulesBelow(parents, place) {
  const { prefix, depth, basis, folds } = place;
  const branches = parents.flatMap((parent) => [...parent.children.values()])
    .sort((a, b) => collator.compare(a.path, b.path));
  return [...grouped(branches, (branch) => foldKey(branch, folds)).values()].map((alike) => {
    const names = [...new Set(alike.map(({ name }) => name))];
    const path = prefix + (names.length > 1 ? "*" : names[0]);
    const children = modulesBelow(alike, { ...place, prefix: `${path}.`, depth: depth + 1 });
    const own = alike.flatMap(({ ops }) => ops);
    const ops = own.concat(children.flatMap((child) => child.ops));
    return {
      path, names, depth, own, ops, children,
      members: alike.map((branch) => branch.path),
      work: sum(ops.map((op) => workOf(op, basis))),
      findings: alike[0].findings,
    };
  }).sort((a, b) => b.work - a.work);
}

/**
 * The modules at the top. A finding's module is there even if it ran no op.
 * @param {import("./documents.js").RunDocument} report
 * @param {Basis} basis
 * @param {boolean} folds
 */
export function moduleTree({ by_module: modules, findings }, basis, folds) {
  const root = newBranch("", "");
  for (const { module, ops } of modules) {
    const branch = branchAt(root, module || NO_MODULE);
    branch.ops = branch.ops.concat(ops);
  }
  for (const finding of findings) {
    for (const path of finding.modules) branchAt(root, path).findings.push(finding);
  }
  markShapes(root, new Map());
  return modulesBelow([root], { prefix: "", depth: 0, basis, folds });
}

/**
 * Each module, followed by those below it.
 * @param {Module[]} modules
 * @param {(module: Module) => boolean} isOpen
 * @returns {Module[]}
 */
export function flattened(modules, isOpen = () => true) {
  return modules.flatMap((module) =>
    [module, ...(isOpen(module) ? flattened(module.children, isOpen) : [])]);
}

/**
 * Layers' numbers, as in "0–2, 4".
 * @param {string[]} names in order
 */
export function ranges(names) {
  /** @type {(i: number, step: number) => boolean} */
  const adjoins = (i, step) => Number(names[i + step]) === Number(names[i]) + step;
  return names.map((name, i) => {
    if (!adjoins(i, -1)) return i ? `, ${name}` : name;
    return adjoins(i, 1) ? "" : `–${name}`;
  }).join("");
}
