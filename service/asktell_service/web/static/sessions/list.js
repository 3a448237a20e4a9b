// Every session at a glance.
import { get, pathOf } from "../api.js";
import { h } from "../dom.js";
import { NOTHING } from "../format.js";
import { listing } from "../listing.js";
import { badge } from "../widgets.js";
import { sessionActions } from "./actions.js";
import { bestValue, budget, fleet } from "./terms.js";

const PAGE_SIZE = 25;

export function sessionsPage({ refresh }) {
  const list = listing({ kind: "sessions", columns: columns(refresh), whenEmpty: welcome(), refresh, limit: PAGE_SIZE, complete: withWorkers });
  return {
    element: h("div.stack", h("div.row.apart", h("h1", "Sessions"), list.search), h("section.card.whole", list.element)),
    load: list.load,
  };
}

async function withWorkers(session) {
  if (session.status === "finished") return session;
  // One that was deleted a moment ago must not take the list down.
  const reply = await get(`${pathOf("sessions", session.name)}/workers`).catch(() => ({}));
  return { ...session, fleet: reply.workers };
}

const isPresent = (worker) => worker.state !== "idle";

const columns = (refresh) => [
  { title: "Status", cell: (session) => [badge(session.status), session.fleet?.some(isPresent) && h("p.muted.narrow-only", fleet(session.fleet))] },
  { title: "Trials", cell: (session) => h("div.wraps", budget(session)) },
  { title: "Best value", cell: bestValue, wideOnly: true },
  { title: "Workers", cell: (session) => (session.fleet ? fleet(session.fleet) : NOTHING), wideOnly: true },
  { title: "", cell: (session) => h("div.actions", sessionActions(session, refresh)), wideOnly: true },
];

function welcome() {
  return h(
    "div.stack",
    h("div", h("h2", "No sessions yet"), h("p.muted", "A session tunes one set of parameters. It appears here as soon as it is made.")),
    h("p", "To watch one at work, run ", h("code", "asktell demo"), "."),
    h("p", "To tune a program of your own, run ", h("code", "asktell run session.toml -- ./your-game"), "."),
    h("p", "Set ", h("code", `ASKTELL_URL=${new URL(".", location).href.slice(0, -1)}`), " first, so that they use this server."),
  );
}
