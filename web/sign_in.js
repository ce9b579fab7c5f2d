// Trades the token, or the ticket in a link from `ampprof ui`, for a cookie. The daemon serves this
// page at /sign-in, and in place of any view that a browser may not see yet.

const form = document.getElementsByTagName("form")[0];
const input = document.getElementsByTagName("input")[0];
const problem = /** @type {HTMLElement} */ (document.querySelector("[role=alert]"));
const isStandIn = location.pathname !== "/sign-in";
let next = "/";

function goOn() {
  if (isStandIn) {
    location.reload();
    return;
  }
  // Anyone can write such a link, so it can only lead to a path on this server.
  location.replace(location.origin + (next.startsWith("/") ? next : "/"));
}

/**
 * @param {string} secret
 * @param {string} refusal what to say if it is not accepted
 */
async function signIn(secret, refusal) {
  const headers = { Authorization: `Bearer ${secret}` };
  const response = await fetch("/api/v1/session", { headers }).catch(() => null);
  if (response && response.ok) {
    goOn();
    return;
  }
  problem.textContent = response ? refusal : "The daemon does not answer.";
  problem.hidden = false;
  input.select();
}

function useTicket() {
  const link = new URLSearchParams(location.hash.slice(1));
  const ticket = link.get("ticket");
  if (isStandIn || !ticket) return;
  next = link.get("next") || "/";
  history.replaceState(null, "", location.pathname);
  signIn(ticket, "This link has been used, or is too old. Run ampprof ui, or give the token.");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(input.value.trim(), "That is not the token.");
});
addEventListener("hashchange", useTicket);
useTicket();
