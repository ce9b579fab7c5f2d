// The list of runs.

import { fetchDocument } from "./api.js";
import { BASIS_NAMES, count, localTime, percent } from "./format.js";
import { element, shareBar, table } from "./widgets.js";

/** @param {import("./api.js").RunSummary[]} runs */
function runTable(runs) {
  return table("Runs", [
    {
      title: "Run",
      cell: ({ run }) => element("a", { href: `/runs/${run.id}` }, run.name || run.id.slice(0, 8)),
    },
    { title: "Model", cell: ({ run }) => run.model },
    { title: "Version", cell: ({ run }) => run.version },
    { title: "Started", cell: ({ run }) => localTime(run.started) },
    { title: "Status", cell: ({ run }) => run.status + (run.complete ? "" : ", incomplete") },
    { title: "Steps", number: true, cell: ({ run }) => count(run.steps) },
    { title: "Coverage", number: true, cell: ({ coverage }) => percent(coverage.low_precision) },
    { title: "Basis", cell: ({ coverage }) => coverage.basis && BASIS_NAMES[coverage.basis] },
    {
      title: "Dtypes",
      cell: ({ coverage }) => shareBar(coverage.basis && coverage[coverage.basis]),
    },
  ], runs);
}

/** @param {string} cursor */
function olderLink(cursor) {
  const query = new URLSearchParams(location.search);
  query.set("cursor", cursor);
  return element("p", {}, element("a", { href: `/?${query}` }, "Older runs"));
}

export async function runsPage() {
  /** @type {import("./api.js").RunList} */
  const { runs, next } = await fetchDocument("/runs");
  const empty = element(
    "p",
    {},
    location.search ? "No run matches. Start one with " : "No runs yet. Start one with ",
    element("code", {}, "ampprof run -- python train.py")
  );
  const content = [runs.length ? runTable(runs) : empty, next && olderLink(next)];
  return { title: "Runs", content };
}
