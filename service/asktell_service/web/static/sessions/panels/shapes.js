// The recommended curves and arrays, drawn as lines and surfaces.
import { h } from "../../dom.js";
import { chart, discardCharts, draw } from "../../plot.js";
import { card, groupMenu, longName } from "../../widgets.js";

const AT_ONCE = 12;

export function shapesPanel() {
  const tiles = h("div.tiles");
  const menu = groupMenu("Curves and arrays", AT_ONCE, () => update(latest));
  const hint = "A dotted line is where you started. In a grid, brighter is higher.";
  const element = card({ title: "Recommended curves and arrays", hint, tools: menu.element }, tiles);
  let latest = null;
  let plots = new Map();

  async function update(view) {
    const { session, best } = (latest = view);
    const params = best.recommended?.params ?? {};
    const all = Object.keys(params).filter((name) => Array.isArray(params[name]));
    const names = menu.pick(all.map((name) => ({ name }))).map(({ name }) => name);
    element.hidden = names.length === 0;
    if (String(names) !== String([...plots.keys()])) {
      discardCharts(tiles);
      plots = new Map(names.map((name) => [name, chart(`Recommended ${name}`, "small")]));
      tiles.replaceChildren(...names.map((name) => h("div", h("h3", longName(name)), plots.get(name))));
    }
    for (const [name, plot] of plots) {
      const figure = Array.isArray(params[name][0]) ? surface : line;
      await draw(plot, figure(params[name], best.start?.params?.[name], session.space[name]));
    }
  }

  return { element, update };
}

const line = (values, start, spec) => (colours) => {
  const shape = spec.interpolation === "nearest" ? "hvh" : "linear";
  const mode = values.length > 30 ? "lines" : "lines+markers";
  const before = start && { name: "Start", y: start, mode: "lines", line: { color: colours.muted, dash: "dot", shape } };
  const now = { name: "Recommended", y: values, mode, line: { color: colours.accent, shape } };
  const xaxis = { dtick: values.length < 12 ? 1 : undefined };
  return { data: [before, now].filter(Boolean), layout: { xaxis, yaxis: { hoverformat: ".4~g" }, hovermode: "x unified" } };
};

/** With more than two axes, the first runs down the side and the others are laid end to end. */
const surface = (values) => () => {
  const z = values.map((row) => row.flat(Infinity));
  // Plotly needs inline styles, which the page forbids, for a colour bar or for cells with no gap.
  const small = z.length <= 8 && z[0].length <= 8;
  const heatmap = {
    type: "heatmap",
    z,
    xgap: small ? 2 : 0.01,
    ygap: small ? 2 : 0.01,
    colorscale: "Viridis",
    showscale: false,
    texttemplate: small ? "%{z:.3~g}" : "",
    hovertemplate: "[%{y}][%{x}] = %{z:.4~g}<extra></extra>",
  };
  const axis = (length) => ({ showgrid: false, dtick: length < 12 ? 1 : undefined });
  return {
    data: [heatmap],
    layout: { xaxis: axis(z[0].length), yaxis: { ...axis(z.length), autorange: "reversed" } },
  };
};
