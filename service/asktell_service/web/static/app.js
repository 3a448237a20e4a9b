// Shows the page that the address names, and keeps it fresh.
//
// A page is a function ({name, refresh}) -> {element, load}. `load` fetches and draws; it is called
// every few seconds, and at once when the page calls `refresh`.
import { ApiError, learnRole, mayChange, server, signOut, token } from "./api.js";
import { datasetPage } from "./clustering/dataset.js";
import { clusteringsPage } from "./clustering/list.js";
import { clusteringPage } from "./clustering/page.js";
import { h, show } from "./dom.js";
import { discardCharts } from "./plot.js";
import { sessionsPage } from "./sessions/list.js";
import { sessionPage } from "./sessions/page.js";
import { signInForm } from "./sign-in.js";
import { startTheme } from "./theme.js";
import { card, empty } from "./widgets.js";

const POLL_MS = 2000;
const SECTIONS = {
  sessions: { tab: "sessions", list: sessionsPage, one: sessionPage },
  clusterings: { tab: "clusterings", list: clusteringsPage, one: clusteringPage },
  datasets: { tab: "clusterings", list: clusteringsPage, one: datasetPage },
};

const main = document.querySelector("main");
const banner = document.querySelector("#banner");
const signOutButton = document.querySelector("#sign-out");
const readOnly = document.querySelector("#read-only");
let visit = new AbortController();
let loadedAt = null;

function navigate() {
  visit.abort();
  visit = new AbortController();
  const [, kind, name] = location.hash.split("/");
  const section = Object.hasOwn(SECTIONS, kind) ? SECTIONS[kind] : SECTIONS.sessions;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#/${section.tab}`);
  }
  document.title = name ? `${name} · asktell` : "asktell";
  document.querySelector("dialog")?.close();
  signOutButton.hidden = !token();
  readOnly.hidden = true;
  loadedAt = null;
  display(empty("Loading…"));
  keepFresh(name ? section.one : section.list, name, visit.signal);
}

async function keepFresh(makePage, name, signal) {
  let wake = () => {};
  let wanted = true;
  const refresh = () => {
    wanted = true;
    wake();
  };
  let page = null;
  const load = async () => {
    await learnRole();
    readOnly.hidden = mayChange();
    page ??= makePage({ name, refresh });
    await page.load(reveal);
  };
  const reveal = () => !signal.aborted && !page.element.isConnected && display(page.element);
  document.addEventListener("visibilitychange", refresh, { signal });
  while (!signal.aborted) {
    const started = performance.now();
    if (wanted || !document.hidden) {
      wanted = false;
      const error = await load().then(() => null, (thrown) => thrown);
      if (signal.aborted || !settle(error, reveal)) return;
    }
    // A slow server or computer is asked less often.
    const delay = Math.min(Math.max(POLL_MS, 3 * (performance.now() - started)), 5 * POLL_MS);
    if (!wanted) await new Promise((resolve) => setTimeout((wake = resolve), delay));
  }
}

/** Shows how a load went, and says whether another is worth trying. */
function settle(error, reveal) {
  if (error && !(error instanceof ApiError)) reportError(error);
  const refused = error instanceof ApiError && error.status >= 400 && error.status < 429;
  if (!error) loadedAt = new Date();
  warn(error && !refused ? error.message : null);
  if (!error) reveal();
  else if (!refused) return true;
  else if (error.status === 401 || error.status === 403) display(signInForm(error, navigate));
  else display(card({ title: "Nothing to show" }, h("p", error.message), h("a", { href: "#/" }, "All sessions")));
  return !refused;
}

/** Says that the page is out of date, and why; null takes that back. */
function warn(trouble) {
  const since = loadedAt ? ` This page is as it was at ${loadedAt.toLocaleTimeString()}.` : "";
  banner.hidden = !trouble;
  show(banner, trouble && `${trouble}${since} Trying again…`);
}

function display(element) {
  discardCharts(main);
  main.replaceChildren(element);
}

signOutButton.addEventListener("click", () => {
  signOut();
  navigate();
});
server.addEventListener("overdue", () => warn("The server is not answering."));
addEventListener("hashchange", navigate);
startTheme(document.querySelector("#theme"));
navigate();
