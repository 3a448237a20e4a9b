// A list of named things: the newest first, a page at a time, with a search.
import { get } from "./api.js";
import { h, show } from "./dom.js";
import { empty, longName, pager, table } from "./widgets.js";

/**
 * Lists `v1/KIND`. `columns` follow the name, which links to the thing's page. `whenEmpty` is shown
 * when there is nothing at all. `complete(item)` may fetch more about an item.
 * Gives `element`, the `search` box to put in a heading, and `load()`.
 */
export function listing({ kind, columns, whenEmpty, refresh, limit = 10, complete = (item) => item }) {
  const body = h("div");
  const pages = pager(refresh);
  const oninput = () => {
    pages.reset();
    refresh();
  };
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": `Search ${kind}`, maxlength: 200, oninput });
  const link = { title: "Name", cell: ({ name }) => h("a", { href: `#/${kind}/${name}` }, longName(name)) };
  return {
    element: h("div.stack", body, pages.element),
    search,
    async load() {
      const words = search.value.trim();
      const list = await pages.read((cursor) => get(`v1/${kind}`, { order: "newest", search: words, limit, cursor }));
      const items = await Promise.all(list.items.map(complete));
      search.hidden = items.length === 0 && !search.value && document.activeElement !== search;
      if (items.length) show(body, table([link, ...columns], items));
      else show(body, words ? empty(`No name contains “${words}”.`) : whenEmpty);
    },
  };
}
