// The pieces that pages are made of; widgets.css styles them.
import { h, show } from "./dom.js";
import { count, words } from "./format.js";

const TONES = {
  good: ["succeeded", "complete", "finished", "met", "working"],
  busy: ["running", "pending", "queued", "waiting"],
  warn: ["paused", "expired", "silent"],
  bad: ["failed", "missed"],
};

export function badge(status) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(status)) ?? "plain";
  return h(`span.badge.${tone}`, status);
}

export function card({ title, hint, tools }, ...children) {
  const heading = h("div", h("h2", title), hint && h("p.muted", hint));
  const top = h("div.row.apart", heading, tools && h("div.row", tools));
  return h("section.card.stack", { "aria-label": title }, top, children);
}

export const empty = (...text) => h("p.empty", text);
export const note = (text, level = "info") => h(`p.note.${level}`, text);
export const bar = (share, label) => h("progress", { value: share, "aria-label": label });

/** A user's name for something. It wraps between its words, and never pushes the rest off screen. */
export const longName = (text) => h("span.name", words(text).map((word, i) => [i > 0 && h("wbr"), word]));

export function figure(label, value, ...below) {
  return h("div.figure", h("span.muted", label), h("strong", value), h("div.muted", below));
}

/** `columns` is a list of {title, cell(row), wideOnly}. A row is known by its `id` or `name`. */
export function table(columns, rows) {
  const kind = (tag, column) => (column.wideOnly ? `${tag}.wide-only` : tag);
  const keys = columns.map(({ key, title }) => ({ "data-key": key ?? (typeof title === "string" ? title : null) }));
  const head = columns.map((column, i) => h(kind("th", column), { ...keys[i], "aria-sort": column.sort }, column.title));
  const cells = (row) => columns.map((column, i) => h(kind("td", column), keys[i], column.cell(row)));
  const line = (row) => h("tr", { "data-key": row.id ?? row.name }, cells(row));
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", rows.map(line))));
}

export const field = (label, input, hint) => h("label.field", label, input, hint && h("span.muted", hint));

export const numberInput = (name, value, attributes) => h("input", { name, value, type: "number", step: "any", ...attributes });
export const numberOrNull = (text) => (text === "" ? null : Number(text));

export function checkbox(attributes, ...label) {
  return h("label.check", h("input", { type: "checkbox", ...attributes }), h("span", label));
}

/** `choices` is a list of [value, label]. */
export function select(attributes, choices, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, choices.map(option));
}

/** Runs `action` unless it is running already. A truly disabled button would lose the focus. */
async function pressed(element, action, failed) {
  if (element.ariaDisabled) return;
  element.ariaDisabled = "true";
  try {
    await action();
  } catch (error) {
    failed(error.message);
  }
  element.ariaDisabled = null;
}

/** A button that is disabled while `action` runs, and reports its failure. */
export function button(label, action, attributes = {}) {
  const report = (message) => dialog("That did not work", h("p.problem", message));
  const onclick = ({ currentTarget }) => pressed(currentTarget, action, report);
  return h("button", { type: "button", "data-key": label, onclick, ...attributes }, label);
}

/** A form that hands its FormData to `action`, and shows a refusal next to its button. */
export function form(verb, action, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    const element = event.target;
    const problem = element.querySelector(":scope > .problem");
    const submit = async () => {
      problem.textContent = "";
      await action(new FormData(element));
      element.closest("dialog")?.close();
    };
    pressed(element.querySelector(".primary"), submit, (message) => {
      problem.textContent = byLabel(message, element);
      problem.scrollIntoView({ block: "nearest" });
    });
  };
  return h("form.stack", { onsubmit }, fields, h("p.problem", { role: "alert" }), h("div.row", h("button.primary", verb)));
}

/** A refusal starts with the server's name for a field, and the user knows that field by its label. */
function byLabel(message, form) {
  return message.replace(/^[\w.]+/, (name) => {
    const input = form.elements.namedItem(name);
    const label = input?.ariaLabel ?? input?.closest?.("label.field")?.firstChild.textContent;
    return label ? `“${label}”` : name;
  });
}

export function dialog(title, ...children) {
  const box = h("dialog.card", { "aria-label": title, onclose: () => box.remove() });
  const close = h("button.quiet", { "aria-label": "Close", onclick: () => box.close() }, "✕");
  box.append(h("div.stack", h("div.row.apart", h("h2", longName(title)), close), children));
  document.body.append(box);
  box.showModal();
  box.querySelector("input")?.focus();
}

/** Walks a list's cursors. `turned` is called after a change of page. */
export function pager(turned) {
  const cursors = [];
  let next = null;
  const turn = (move) => () => move() && turned();
  const back = h("button", { onclick: turn(() => cursors.pop()) }, "Previous");
  const forward = h("button", { onclick: turn(() => next !== null && cursors.at(-1) !== next && cursors.push(next)) }, "Next");
  const element = h("div.row", { hidden: true }, back, forward);
  const pages = {
    element,
    cursor: () => cursors.at(-1),
    reset() {
      cursors.length = 0;
      next = null;
    },
    update(list) {
      next = list.next;
      back.ariaDisabled = cursors.length === 0 || null;
      forward.ariaDisabled = next === null || null;
      element.hidden = cursors.length === 0 && next === null;
    },
    /** The page that `fetchPage(cursor)` gives, or the one before if this one has become empty. */
    async read(fetchPage) {
      const cursor = cursors.at(-1);
      const list = await fetchPage(cursor);
      if (cursor !== cursors.at(-1) || (list.items.length === 0 && cursors.pop())) return pages.read(fetchPage);
      pages.update(list);
      return list;
    },
  };
  return pages;
}

/** Where there are more things than fit: a menu of groups of `size`. `pick(items)` gives the chosen group. */
export function groupMenu(noun, size, changed) {
  let first = 0;
  const onchange = ({ target }) => {
    first = Number(target.value);
    changed();
  };
  const element = h("select", { "aria-label": `${noun} to show`, hidden: true, onchange });
  return {
    element,
    pick(items) {
      if (first >= items.length) first = 0;
      const starts = [...items.keys()].filter((i) => i % size === 0);
      const span = (i) => [...new Set([i + 1, Math.min(i + size, items.length)])].map(count).join("–");
      show(element, starts.map((i) => h("option", { value: i }, `${noun} ${span(i)} of ${count(items.length)}, from ${items[i].name}`)));
      element.value = first;
      element.hidden = starts.length < 2;
      return items.slice(first, first + size);
    },
  };
}
