// The daemon's JSON documents, and fetching them.

/** @typedef {Record<string, number> | null} Shares */

/**
 * @typedef {object} Coverage
 * @property {"flops" | "bytes" | "calls" | "gpu_time" | null} basis
 * @property {string} [dtype]
 * @property {number | null} low_precision
 * @property {Shares} flops
 * @property {Shares} bytes
 * @property {Shares} calls
 * @property {Shares} gpu_time
 */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string | null} model
 * @property {string | null} version
 * @property {string | null} name
 * @property {Record<string, string>} tags
 * @property {string} status
 * @property {number | null} exit_code
 * @property {string} started
 * @property {number | null} steps
 * @property {number} ranks
 * @property {string | null} framework
 * @property {string | null} framework_version
 * @property {string | null} host
 * @property {string | null} command
 * @property {boolean} complete
 * @property {{dtype: string | null}} amp
 * @property {{commit: string, branch: string | null, dirty: boolean | null} | null} git
 */

/**
 * @typedef {object} Op
 * @property {string} op
 * @property {string} class
 * @property {string} dtype
 * @property {string} phase
 * @property {string} device
 * @property {number} calls
 * @property {number | null} flops
 * @property {number | null} bytes
 */

/** @typedef {{from: string, to: string, calls: number, bytes: number | null}} Cast */
/** @typedef {{run: Run, coverage: Coverage}} RunSummary */
/** @typedef {{runs: RunSummary[], next: string | null}} RunList */
/**
 * @typedef {RunSummary & {ops: Op[], casts: Cast[], blind_spots: {detail: string}[]}} RunDocument
 */

/**
 * Fetches a route with the page's own query string, so `?basis=` and `?dtype=` work on pages too.
 * @param {string} route below /api/v1, percent-encoded
 * @returns {Promise<any>}
 */
export async function fetchDocument(route) {
  const response = await fetch(`/api/v1${route}${location.search}`).catch(() => {
    throw new Error("the daemon does not answer. Run `ampprof daemon start`, then reload.");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}
