// The pages' addresses. All of a view's state is in its query string. Users' text goes only there,
// never into the path, where a browser would resolve ".." and slashes.

/** @typedef {Record<string, string | string[] | null | undefined>} Parameters */

/** @param {string} name */
export function parameter(name) {
  return new URLSearchParams(location.search).get(name) || null;
}

/** @param {string} name */
export function parameterList(name) {
  return new URLSearchParams(location.search).getAll(name).filter(Boolean);
}

/**
 * Those of the page's own parameters, to pass on to a route or to another page.
 * @param {string[]} names
 * @returns {Parameters}
 */
export function carried(...names) {
  return Object.fromEntries(names.map((name) => [name, parameterList(name)]));
}

/** How coverage is measured. It goes with the reader from page to page. */
export function measure() {
  return carried("basis", "dtype");
}

/**
 * Leaves out the parameters that are empty.
 * @param {string} path
 * @param {Parameters} parameters
 * @param {string} search parameters to start from
 */
export function address(path, parameters, search = "") {
  const query = new URLSearchParams(search);
  for (const [name, values] of Object.entries(parameters)) {
    query.delete(name);
    for (const value of [values].flat()) if (value) query.append(name, value);
  }
  return `${query}` ? `${path}?${query}` : path;
}

/**
 * This view with some of its state changed.
 * @param {Parameters} changes
 */
export function here(changes) {
  return address(location.pathname, changes, location.search);
}

/**
 * @param {string} path
 * @param {Parameters} parameters
 */
export function pageAddress(path, parameters = {}) {
  return address(path, { ...parameters, ...measure() });
}

/**
 * @param {{id: string}} run
 * @param {Parameters} parameters
 */
export function runAddress(run, parameters = {}) {
  return pageAddress(`/runs/${encodeURIComponent(run.id)}`, parameters);
}

/**
 * @param {{id: string}} a
 * @param {{id: string}} b
 */
export function compareAddress(a, b) {
  return pageAddress("/compare", { a: a.id, b: b.id });
}
