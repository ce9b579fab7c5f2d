// Chooses the page for the address, and shows it.

import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { element } from "./widgets.js";

/** @typedef {{title: string, content: import("./widgets.js").Content[]}} Page */

/** @type {[RegExp, (argument: string) => Promise<Page>][]} */
const ROUTES = [
  [/^\/$/, runsPage],
  [/^\/runs\/(.+)$/, runPage],
];

/** @returns {Promise<Page>} */
async function load() {
  for (const [pattern, page] of ROUTES) {
    const match = pattern.exec(location.pathname);
    if (match) return page(match[1]);
  }
  throw new Error("there is no page at this address.");
}

/**
 * @param {Error} error
 * @returns {Page}
 */
function errorPage(error) {
  return {
    title: "Cannot show this page",
    content: [
      element("p", { class: "warning", role: "alert" }, `Error: ${error.message}`),
      element("a", { href: "/" }, "See all runs"),
    ],
  };
}

load().catch(errorPage).then(({ title, content }) => {
  document.title = `${title} · ampprof`;
  const main = element("main", {}, element("h1", {}, title), ...content);
  document.getElementsByTagName("main")[0].replaceWith(main);
});
