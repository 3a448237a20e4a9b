// The table of trials. The server sorts and pages it, so its size costs nothing.
import { get } from "../api.js";
import { h, show } from "../dom.js";
import { moment, NOTHING, number, parameter } from "../format.js";
import { badge, card, empty, pager, select, table } from "../widgets.js";

const PAGE_SIZE = 12;
const MOST_COLUMNS = 30; // of parameters, and as many of metrics
const STATUSES = [["", "All trials"], ...["complete", "failed", "pending", "expired"].map((each) => [each, each])];

export function trialsCard(path, refresh) {
  const body = h("div");
  const pages = pager(refresh);
  const view = { order: "-id", status: "" };
  let loaded = null;

  const change = (fields) => {
    Object.assign(view, fields);
    pages.reset();
    refresh();
  };
  const filter = select({ "aria-label": "Status", onchange: ({ target }) => change({ status: target.value }) }, STATUSES);

  /** `orders` holds the rising order and the falling one; `preferred` is tried first. */
  function sortable(label, orders, preferred) {
    const sort = ["ascending", "descending"][orders.indexOf(view.order)];
    const onclick = () => change({ order: view.order === preferred ? orders.find((o) => o !== preferred) : preferred });
    const arrow = h("span", { "aria-hidden": "true" }, { ascending: " ↑", descending: " ↓" }[sort] ?? " ↕");
    return { title: h("button.quiet", { onclick }, label, arrow), sort };
  }

  function columns(session, trials) {
    const rising = session.direction === "maximize" ? ["worst", "best"] : ["best", "worst"];
    const named = (names, cell) => names.slice(0, MOST_COLUMNS).map((title) => ({ title, cell: (trial) => cell(trial, title) }));
    return [
      { ...sortable("Trial", ["id", "-id"], "-id"), cell: (trial) => trial.id },
      { title: "Status", cell: (trial) => badge(trial.feasible === false ? "infeasible" : trial.status) },
      { ...sortable("Value", rising, "best"), cell: (trial) => number(trial.value) },
      ...(trials.some((trial) => trial.error) ? [{ title: "Error", cell: errorCell }] : []),
      ...named(Object.keys(session.space), (trial, name) => parameter(trial.params?.[name])),
      ...named(session.metrics, ({ metrics }, name) => (Object.hasOwn(metrics, name) ? number(metrics[name]) : NOTHING)),
      { title: "Worker", cell: (trial) => trial.worker ?? NOTHING },
      { title: "Seed", cell: (trial) => trial.seed ?? NOTHING },
      { title: "Finished", cell: (trial) => moment(trial.finished_at) },
    ];
  }

  return {
    element: card({ title: "Trials", tools: filter }, body, pages.element),
    async load(session) {
      const query = { ...view, limit: PAGE_SIZE, cursor: pages.cursor() };
      const wanted = JSON.stringify([query, session.uid, session.counts]);
      if (wanted === loaded) return;
      // Only complete trials have a value to sort by.
      if (view.status && view.status !== "complete" && !view.order.endsWith("id")) query.order = view.order = "-id";
      const list = await get(`${path}/trials`, query);
      pages.update(list);
      show(body, list.items.length ? table(columns(session, list.items), list.items) : empty(`No ${view.status} trials yet.`));
      loaded = wanted;
    },
  };
}

function errorCell({ error }) {
  return error && h("details", h("summary", error.trim().split("\n").at(-1)), h("p", error));
}
