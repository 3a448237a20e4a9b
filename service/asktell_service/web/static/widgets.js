// The pieces that pages are made of; widgets.css styles them.
import { h } from "./dom.js";

const TONES = {
  good: ["succeeded", "complete", "finished", "met", "working"],
  busy: ["running", "pending", "queued"],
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

export function figure(label, value, ...below) {
  return h("div.figure", h("span.muted", label), h("strong", value), h("div.muted", below));
}

/** `columns` is a list of {title, cell(row), wideOnly}. */
export function table(columns, rows) {
  const kind = (tag, column) => (column.wideOnly ? `${tag}.wide-only` : tag);
  const head = columns.map((column) => h(kind("th", column), { "aria-sort": column.sort }, column.title));
  const line = (row) => h("tr", columns.map((column) => h(kind("td", column), column.cell(row))));
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", rows.map(line))));
}

export const field = (label, input, hint) => h("label.field", label, input, hint && h("span.muted", hint));

export function checkbox(attributes, ...label) {
  return h("label.check", h("input", { type: "checkbox", ...attributes }), h("span", label));
}

/** `choices` is a list of [value, label]. */
export function select(attributes, choices, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, choices.map(option));
}

/** A button that is disabled while `action` runs, and reports its failure. */
export function button(label, action, attributes = {}) {
  const onclick = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    try {
      await action();
    } catch (error) {
      dialog("That did not work", h("p.problem", error.message));
    }
    currentTarget.disabled = false;
  };
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/** A form that hands its FormData to `action`, and shows a refusal next to its button. */
export function form(verb, action, ...fields) {
  const problem = h("p.problem", { role: "alert" });
  const submit = h("button.primary", verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    problem.textContent = "";
    try {
      await action(new FormData(event.target));
      event.target.closest("dialog")?.close();
    } catch (error) {
      problem.textContent = error.message;
    }
    submit.disabled = false;
  };
  return h("form.stack", { onsubmit }, fields, problem, h("div.row", submit));
}

export function dialog(title, ...children) {
  const box = h("dialog.card", { "aria-label": title, onclose: () => box.remove() });
  const close = h("button.quiet", { "aria-label": "Close", onclick: () => box.close() }, "✕");
  box.append(h("div.stack", h("div.row.apart", h("h2", title), close), children));
  document.body.append(box);
  box.showModal();
  box.querySelector("input")?.focus();
}

/** Walks a list's cursors. `turned` is called after a change of page. */
export function pager(turned) {
  const cursors = [];
  const turn = (move) => () => {
    move();
    turned();
  };
  let next = null;
  const back = h("button", { onclick: turn(() => cursors.pop()) }, "Previous");
  const forward = h("button", { onclick: turn(() => cursors.at(-1) !== next && cursors.push(next)) }, "Next");
  const element = h("div.row", { hidden: true }, back, forward);
  return {
    element,
    cursor: () => cursors.at(-1),
    reset: () => cursors.splice(0),
    update(list) {
      next = list.next;
      back.disabled = cursors.length === 0;
      forward.disabled = next === null;
      element.hidden = back.disabled && forward.disabled;
    },
  };
}
