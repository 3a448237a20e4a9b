// Clustering's front page: upload a table, and find earlier uploads and results.
import { get, pathOf, remove, upload } from "../api.js";
import { h, show } from "../dom.js";
import { count, moment } from "../format.js";
import { badge, button, card, dialog, empty, field, form, pager, select, table } from "../widgets.js";
import { freeName } from "./names.js";

const GUESS = ["", "Work it out"];

export function clusteringsPage({ refresh }) {
  const results = listing("clusterings", "Results", "Nothing has been clustered yet.", refresh, [
    { title: "Status", cell: (job) => badge(job.status) },
    { title: "Table", cell: (job) => job.dataset, wideOnly: true },
    { title: "Groups asked for", cell: (job) => job.k, wideOnly: true },
  ]);
  const tables = listing("datasets", "Uploaded tables", "No table has been uploaded yet.", refresh, [
    { title: "Rows", cell: (dataset) => count(dataset.rows) },
    { title: "Columns", cell: (dataset) => dataset.columns.length, wideOnly: true },
  ]);
  return {
    element: h("div.stack", h("h1", "Clustering"), uploadCard(), results.element, tables.element),
    load: () => Promise.all([results.load(), tables.load()]),
  };
}

function listing(kind, title, whenEmpty, refresh, columns) {
  const body = h("div");
  const pages = pager(refresh);
  const confirmDelete = ({ name }) => {
    const action = () => remove(pathOf(kind, name)).then(refresh);
    dialog(`Delete ${name}?`, form("Delete", action, h("p", "This cannot be undone.")));
  };
  const all = [
    { title: "Name", cell: ({ name }) => h("a", { href: `#/${kind}/${name}` }, name) },
    ...columns,
    { title: "Made", cell: (item) => moment(item.created_at), wideOnly: true },
    { title: "", cell: (item) => button("Delete", () => confirmDelete(item), { class: "quiet" }) },
  ];
  return {
    element: card({ title }, body, pages.element),
    async load() {
      const list = await get(`v1/${kind}`, { limit: 10, cursor: pages.cursor() });
      pages.update(list);
      show(body, list.items.length ? table(all, list.items) : empty(whenEmpty));
    },
  };
}

function uploadCard() {
  const submit = async (values) => {
    const { file, name, ...reading } = Object.fromEntries(values);
    const chosen = name || (await freeName("datasets", file.name.replace(/\.[^.]*$/, "")));
    const dataset = await upload("v1/datasets", { name: chosen, ...reading }, file);
    location.hash = `#/datasets/${dataset.name}`;
  };
  const options = h(
    "div.tiles",
    field("Name", h("input", { name: "name", placeholder: "From the file's name" })),
    field("Delimiter", select({ name: "delimiter" }, [GUESS, [",", "Comma"], [";", "Semicolon"], ["\t", "Tab"]])),
    field("Decimal mark", select({ name: "decimal" }, [GUESS, ["point", "Point: 1.5"], ["comma", "Comma: 1,5"]])),
    field("Header line", h("input", { name: "header", type: "number", min: 0, placeholder: GUESS[1] }), "0 if there is none"),
    field("Encoding", h("input", { name: "encoding", placeholder: GUESS[1] }), "Such as utf-8 or cp1252"),
  );
  return card(
    { title: "Find the groups in a table", hint: "One row for each player, match or item: CSV, Parquet, NPY or JSON." },
    form(
      "Upload",
      submit,
      field("File", h("input", { name: "file", type: "file", required: true })),
      h("details", h("summary", "How to read it"), options),
    ),
  );
}
