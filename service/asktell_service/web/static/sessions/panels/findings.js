// What moves each metric, and how far each value can move.
import { h, show } from "../../dom.js";
import { exact, number, range } from "../../format.js";
import { card, longName, table } from "../../widgets.js";

export function findingsPanel() {
  const element = h("div.stack");
  return {
    element,
    update({ insights: { findings } }) {
      const { effects = [], leeway = [] } = findings ?? {};
      element.hidden = effects.length + leeway.length === 0;
      show(element, effects.length > 0 && effectsCard(effects), leeway.length > 0 && leewayCard(leeway));
    },
  };
}

function effectsCard(effects) {
  const metrics = [...new Set(effects.map(({ metric }) => metric))];
  const rows = metrics.map((name) => ({ name, causes: effects.filter(({ metric }) => metric === name) }));
  const columns = [
    { title: "Metric", cell: ({ name }) => longName(name) },
    { title: "Its change for 1 more of", cell: ({ causes }) => h("div.causes", causes.map(cause)) },
  ];
  const hint = "Near the recommendation, strongest first. Effects that are in doubt are left out.";
  return card({ title: "What moves each metric", hint }, h("div.wrapping.whole", table(columns, rows)));
}

function cause({ parameter, slope }) {
  const change = slope === null ? "a choice" : `${slope > 0 ? "▲ +" : "▼ "}${number(Number(slope.toPrecision(2)))}`;
  return h("span", longName(parameter), " ", h("span.muted", change));
}

function leewayCard(leeway) {
  const columns = [
    { title: "Parameter", cell: ({ parameter }) => longName(parameter) },
    { title: "Every goal stays met at", cell: (each) => (each.choices ? each.choices.map(exact).join(", ") : range(each)) },
  ];
  const hint = "Changing one value, with the others as recommended. A range ends where the results stop vouching for it.";
  return card({ title: "How far each value can move", hint }, h("div.wrapping.whole", table(columns, leeway)));
}
