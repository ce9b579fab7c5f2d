// Trades the token, or the ticket in a link from `ampprof ui`, for a session.

import { bearing, keepSession } from "./lib/session.js";

const form = document.getElementsByTagName("form")[0];
const input = document.getElementsByTagName("input")[0];
const controls = /** @type {HTMLElement} */ (document.querySelector(".toolbar"));
const problem = /** @type {HTMLElement} */ (document.querySelector("[role=alert]"));
let next = "/";

function goOn() {
  // Anyone can write such a link, so it can only lead to a path on this server.
  location.replace(location.origin + (next.startsWith("/") ? next : "/"));
}

/** @param {string} text */
function complain(text) {
  problem.textContent = text;
  problem.hidden = false;
  input.select();
}

/**
 * @param {string} secret
 * @param {string} refusal what to say if it is not accepted
 */
async function signIn(secret, refusal) {
  const response = await fetch("/api/v1/session", { headers: bearing(secret) }).catch(() => null);
  if (!response || !response.ok) {
    complain(response && response.status === 401 ? refusal : "The daemon does not answer.");
    return;
  }
  const { session } = await response.json();
  try {
    if (session) keepSession(session);
    goOn();
  } catch (error) {
    complain("This browser does not let the page keep its sign-in. Allow site data for it.");
  }
}

function readLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const ticket = link.get("ticket");
  next = link.get("next") || "/";
  if (!ticket) return;
  history.replaceState(null, "", location.pathname);
  signIn(ticket, "This link has been used, or is too old. Run ampprof ui, or give the token.");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(input.value.trim(), "That is not the token.");
});
// The form can be sent only through that listener, so it was not offered until now.
controls.hidden = false;
input.focus();
addEventListener("hashchange", readLink);
// Another tab has signed in.
addEventListener("storage", (event) => event.newValue && goOn());
readLink();
