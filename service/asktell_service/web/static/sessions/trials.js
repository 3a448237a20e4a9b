// The table of trials. The server sorts it by id or value; other columns are sorted here.
import { get } from "../api.js";
import { h, show } from "../dom.js";
import { count, moment, NOTHING, number, parameter } from "../format.js";
import { badge, card, empty, pager, select, table } from "../widgets.js";

const PAGE_SIZE = 12;
const MOST_SORTED = 1000; // The server has no index for other columns, and never scans a history.
const MOST_COLUMNS = 30; // of parameters, and as many of metrics
const SCALARS = ["float", "int", "choice", "bool"];
const STATUSES = [["", "All trials"], ...["complete", "failed", "pending", "expired"].map((each) => [each, each])];

export function trialsCard(path, refresh) {
  const body = h("div.stack.tight");
  const pages = pager(refresh);
  const view = { by: "id", rising: false, status: "" };
  let loaded = null;

  const change = (fields) => {
    Object.assign(view, fields);
    // Only complete trials have a value to sort by.
    if (view.by === "value" && !["", "complete"].includes(view.status)) Object.assign(view, { by: "id", rising: false });
    pages.reset();
    refresh();
  };
  const filter = select({ "aria-label": "Status", onchange: ({ target }) => change({ status: target.value }) }, STATUSES);

  function withSortButton(column) {
    if (!column.by) return column;
    const current = view.by === column.by;
    const onclick = () => change({ by: column.by, rising: view.by === column.by ? !view.rising : !column.fallsFirst });
    const arrow = current && h("span", { "aria-hidden": "true" }, view.rising ? " ↑" : " ↓");
    const sort = current && (view.rising ? "ascending" : "descending");
    return { ...column, title: h("button.quiet", { onclick }, column.title, arrow), sort };
  }

  return {
    element: card({ title: "Trials", hint: "Click a heading to sort.", tools: filter }, body, pages.element),
    async load(session) {
      const asked = { ...view, cursor: pages.cursor() };
      const wanted = JSON.stringify([asked, session.uid, session.counts]);
      if (wanted === loaded) return;
      const all = columns(session);
      const key = all.find((column) => column.by === asked.by)?.key;
      const list = await (key ? sortedHere(path, asked, key) : sortedByServer(path, asked, session.direction));
      const shown = all.filter((column) => column.needed?.(list.items) ?? true).map(withSortButton);
      pages.update(list);
      show(
        body,
        list.items.length ? table(shown, list.items) : empty(`No ${asked.status} trials yet.`),
        list.among && h("p.muted", `Sorted among the latest ${count(list.among)} trials. Download the CSV to sort them all.`),
      );
      loaded = wanted;
    },
  };
}

function sortedByServer(path, { by, rising, status, cursor }, direction) {
  const byValue = rising === (direction === "minimize") ? "best" : "worst";
  const order = by === "value" ? byValue : rising ? "id" : "-id";
  return get(`${path}/trials`, { order, status, cursor, limit: PAGE_SIZE });
}

async function sortedHere(path, { rising, status, cursor = 0 }, key) {
  const { items, next } = await get(`${path}/trials`, { order: "-id", status, limit: MOST_SORTED });
  const blank = (trial) => (key(trial) ?? null) === null;
  const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : `${a}`.localeCompare(b));
  items.sort((a, b) => blank(a) - blank(b) || (rising ? 1 : -1) * compare(key(a), key(b)));
  const end = cursor + PAGE_SIZE;
  return { items: items.slice(cursor, end), next: end < items.length ? end : null, among: next && items.length };
}

/** `by` names a column that can be sorted, and `key(trial)` gives what to compare here. */
function columns({ space, metrics, direction }) {
  const sorted = (title, by, key, format) => ({ title, by, key, cell: (trial) => format(key(trial)) });
  const parameterColumn = ([name, { type }]) =>
    sorted(name, SCALARS.includes(type) && `params.${name}`, (trial) => trial.params?.[name], parameter);
  const metricColumn = (name) =>
    sorted(name, `metrics.${name}`, (trial) => (Object.hasOwn(trial.metrics, name) ? trial.metrics[name] : null), number);
  return [
    { title: "Trial", by: "id", fallsFirst: true, cell: (trial) => trial.id },
    { title: "Status", cell: (trial) => badge(trial.feasible === false ? "infeasible" : trial.status) },
    { title: "Value", by: "value", fallsFirst: direction === "maximize", cell: (trial) => number(trial.value) },
    { title: "Error", cell: errorCell, needed: (trials) => trials.some((trial) => trial.error) },
    ...Object.entries(space).slice(0, MOST_COLUMNS).map(parameterColumn),
    ...metrics.slice(0, MOST_COLUMNS).map(metricColumn),
    sorted("Worker", "worker", (trial) => trial.worker, (name) => name ?? NOTHING),
    { title: "Seed", cell: (trial) => trial.seed ?? NOTHING },
    { title: "Finished", cell: (trial) => moment(trial.finished_at) },
  ];
}

function errorCell({ error }) {
  return error && h("details", h("summary", error.trim().split("\n").at(-1)), h("p", error));
}
