// Every session at a glance.
import { get, pathOf } from "../api.js";
import { h, show } from "../dom.js";
import { NOTHING, number } from "../format.js";
import { badge, card, pager, table } from "../widgets.js";
import { sessionActions } from "./actions.js";
import { budget, fleet } from "./summary.js";

const PAGE_SIZE = 100;
const DORMANT_MS = 3_600_000;

export function sessionsPage({ refresh }) {
  const body = h("div.stack");
  const pages = pager(refresh);
  return {
    element: h("div.stack", h("h1", "Sessions"), body, pages.element),
    async load() {
      const list = await get("v1/sessions", { limit: PAGE_SIZE, cursor: pages.cursor() });
      const sessions = await Promise.all(list.items.toReversed().map(withWorkers));
      sessions.sort((a, b) => (a.status === "finished") - (b.status === "finished"));
      pages.update(list);
      show(body, sessions.length ? h("section.card", table(columns(refresh), sessions)) : welcome());
    },
  };
}

async function withWorkers(session) {
  const dormant = session.counts.pending === 0 && Date.now() - Date.parse(session.updated_at) > DORMANT_MS;
  if (dormant || session.status === "finished") return session;
  // One that was deleted a moment ago must not take the list down.
  const reply = await get(`${pathOf("sessions", session.name)}/workers`).catch(() => ({}));
  return { ...session, fleet: reply.workers };
}

const isBusy = (worker) => worker.state !== "idle";

const columns = (refresh) => [
  { title: "Name", cell: ({ name }) => h("a", { href: `#/sessions/${name}` }, name) },
  { title: "Status", cell: (session) => [badge(session.status), session.fleet?.some(isBusy) && h("p.muted.narrow-only", fleet(session.fleet))] },
  { title: "Trials", cell: budget },
  { title: "Best value", cell: (session) => number(session.best_value), wideOnly: true },
  { title: "Workers", cell: (session) => (session.fleet ? fleet(session.fleet) : NOTHING), wideOnly: true },
  { title: "", cell: (session) => h("div.actions", sessionActions(session, refresh)), wideOnly: true },
];

function welcome() {
  return card(
    { title: "No sessions yet", hint: "A session tunes one set of parameters. It appears here as soon as it is made." },
    h("p", "To watch one at work, run ", h("code", "asktell demo"), "."),
    h("p", "To tune a program of your own, run ", h("code", "asktell run session.toml -- ./your-game"), "."),
    h("p", "Set ", h("code", `ASKTELL_URL=${new URL(".", location).href.slice(0, -1)}`), " first, so that they use this server."),
  );
}
