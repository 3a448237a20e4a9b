// The table of trials. The server sorts it by id or value; other columns are sorted here.
import { get } from "../../api.js";
import { h, show } from "../../dom.js";
import { count } from "../../format.js";
import { card, empty, groupMenu, longName, pager, select, table } from "../../widgets.js";
import { trialColumns } from "../trial-columns.js";

const PAGE_SIZE = 12;
const MOST_SORTED = 1000; // The server has no index for other columns, and never scans a history.
const COLUMNS_AT_ONCE = 30; // of parameters and metrics

export function trialsPanel({ path, refresh }) {
  const body = h("div.stack.tight.whole.sideways");
  const view = { by: "id", rising: false, status: "" };
  // A trial that the user has opened stays in the table when newer ones push it off the page.
  const opened = new Map();
  const turned = () => {
    opened.clear();
    refresh();
  };
  const pages = pager(turned);
  const menu = groupMenu("Columns", COLUMNS_AT_ONCE, refresh);
  let loaded = null;

  const change = (fields) => {
    Object.assign(view, fields);
    pages.reset();
    turned();
  };
  const filter = select({ "aria-label": "Status", onchange: ({ target }) => change({ status: target.value }) }, [["", "All trials"]]);

  function withHeading(column) {
    const { by, name, fallsFirst } = column;
    if (!by) return { ...column, key: name, title: longName(name) };
    const current = view.by === by;
    const onclick = () => change({ by, rising: view.by === by ? !view.rising : !fallsFirst });
    const arrow = current && h("span", { "aria-hidden": "true" }, view.rising ? "↑" : "↓");
    const sort = current && (view.rising ? "ascending" : "descending");
    return { ...column, key: by, title: h("button.quiet", { onclick }, longName(name), arrow), sort };
  }

  return {
    element: card({ title: "Trials", hint: "Click a heading to sort.", tools: [menu.element, filter] }, body, pages.element),
    live: true,
    async update({ session }) {
      const asked = { ...view };
      const wanted = JSON.stringify([asked, pages.cursor(), menu.element.selectedIndex, session.uid, session.counts]);
      if (wanted === loaded) return;
      if (filter.length === 1) filter.append(...Object.keys(session.counts).map((status) => h("option", status)));
      const { before, own, after } = trialColumns(session, (trial, open) => (open ? opened.set(trial.id, trial) : opened.delete(trial.id)));
      const read = [...own, ...after].find((column) => column.by === asked.by)?.read;
      const list = await pages.read((cursor) => (read ? sortedHere(path, asked, cursor, read) : sortedByServer(path, asked, cursor, session)));
      const trials = [...list.items, ...[...opened.values()].filter(({ id }) => !list.items.some((trial) => trial.id === id))];
      const columns = [...before, ...menu.pick(own), ...after].filter((column) => column.needed?.(trials) ?? true);
      show(
        body,
        trials.length ? table(columns.map((column) => ({ ...withHeading(column), cell: column.cells(trials) })), trials) : empty(`No ${asked.status} trials yet.`),
        list.among && h("p.muted", `Sorted among the latest ${count(list.among)} trials. Download the CSV to sort them all.`),
      );
      loaded = wanted;
    },
  };
}

function sortedByServer(path, { by, rising, status }, cursor, { direction }) {
  const byValue = rising === (direction === "minimize") ? "rank" : "-rank";
  const order = by === "value" ? byValue : rising ? "id" : "-id";
  return get(`${path}/trials`, { order, status, cursor, limit: PAGE_SIZE });
}

async function sortedHere(path, { rising, status }, cursor = 0, read) {
  const { items, next } = await get(`${path}/trials`, { order: "-id", status, limit: MOST_SORTED });
  const blank = (trial) => (read(trial) ?? null) === null;
  const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : `${a}`.localeCompare(b));
  items.sort((a, b) => blank(a) - blank(b) || (rising ? 1 : -1) * compare(read(a), read(b)));
  const end = cursor + PAGE_SIZE;
  return { items: items.slice(cursor, end), next: end < items.length ? end : null, among: next && items.length };
}
