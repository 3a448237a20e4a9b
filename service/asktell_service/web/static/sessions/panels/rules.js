// The rules and conditions that every trial meets, and where the recommendation stands in each rule.
import { h, show } from "../../dom.js";
import { NOTHING, number } from "../../format.js";
import { card } from "../../widgets.js";
import { writeRule } from "../rule-text.js";

export function rulesPanel() {
  const body = h("div.stack.wrapping");
  const element = card({ title: "Rules", hint: "Every trial meets these." }, body);
  return {
    element,
    update({ session, best }) {
      const params = best.recommended?.params ?? {};
      const sums = (session.rules ?? []).map((rule) => ({ text: writeRule(rule), sum: sumAt(rule, params) }));
      const others = Object.entries(session.space).flatMap(([name, { monotone, when }]) => [
        monotone && `${name} never ${monotone === "increasing" ? "falls" : "rises"}`,
        Object.keys(when ?? {}).length > 0 && `${name} exists only while ${Object.entries(when).map(condition).join(" and ")}`,
      ]);
      const rows = [...sums, ...others.filter(Boolean).map((text) => ({ text }))];
      element.hidden = rows.length === 0;
      show(body, ...rows.map(({ text, sum }) => h("p", text, sum && sum !== NOTHING && h("span.muted", ` (recommended: ${sum})`))));
    },
  };
}

const condition = ([parent, values]) => `${parent} is ${values.map((value) => JSON.stringify(value)).join(" or ")}`;

function sumAt({ sum }, params) {
  const terms = Object.entries(sum).map(([name, weight]) => weight && weight * params[name]);
  const total = terms.reduce((a, b) => a + b);
  if (Number.isNaN(total)) return NOTHING;
  return number(Math.abs(total) < 1e-12 * Math.max(...terms.map(Math.abs)) ? 0 : total, 6);
}
