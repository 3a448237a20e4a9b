// Clustering's front page: upload a table, and find earlier uploads and results.
import { mayChange, pathOf, remove } from "../api.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { listing } from "../listing.js";
import { badge, button, card, dialog, empty, form, longName } from "../widgets.js";
import { uploadCard } from "./upload.js";

export function clusteringsPage({ refresh }) {
  const results = section("clusterings", "Results", "Nothing has been clustered yet.", refresh, [
    { title: "Status", cell: (job) => badge(job.status) },
    { title: "Table", cell: (job) => longName(job.dataset), wideOnly: true },
    { title: "Groups asked for", cell: (job) => job.k, wideOnly: true },
  ]);
  const tables = section("datasets", "Uploaded tables", "No table has been uploaded yet.", refresh, [
    { title: "Rows", cell: (dataset) => count(dataset.rows) },
    { title: "Columns", cell: (dataset) => dataset.columns.length, wideOnly: true },
  ]);
  return {
    element: h("div.stack", h("h1", "Clustering"), mayChange() && uploadCard(), results.element, tables.element),
    load: () => Promise.all([results.load(), tables.load()]),
  };
}

function section(kind, title, whenEmpty, refresh, own) {
  const confirmDelete = ({ name }) => {
    const action = () => remove(pathOf(kind, name)).then(refresh);
    dialog(`Delete ${name}?`, form("Delete", action, h("p", "This cannot be undone.")));
  };
  const columns = [
    ...own,
    { title: "Made", cell: (item) => moment(item.created_at), wideOnly: true },
    mayChange() && { title: "", cell: (item) => button("Delete", () => confirmDelete(item), { class: "quiet" }) },
  ].filter(Boolean);
  const { element, search, load } = listing({ kind, columns, whenEmpty: empty(whenEmpty), refresh });
  return { element: card({ title, tools: search }, element), load };
}
