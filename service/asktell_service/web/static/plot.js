// Draws charts with Plotly, in the page's colours. Only its SVG traces are used, so no WebGL.
import { h } from "./dom.js";
import { words } from "./format.js";

const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
const COLOURS = ["card", "text", "muted", "line", "accent", "faint", "bad", "best"];
const figures = new WeakMap();
let library = null;

/** A place for a chart. `size` is "small", "medium" or "tall". */
export const chart = (label, size = "medium") => h(`div.chart.${size}`, { role: "img", "aria-label": label });

/** `figure(colours)` gives {data, layout}; it is called again when the theme changes. */
export async function draw(element, figure) {
  const Plotly = await loadLibrary();
  if (!element.isConnected) return;
  figures.set(element, figure);
  const style = getComputedStyle(element);
  const colours = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  const { data, layout } = figure(colours);
  const template = { layout: defaults(colours, style.fontFamily) };
  // A constant uirevision keeps the user's zoom when new results come in.
  await Plotly.react(element, data, { template, uirevision: "kept", ...layout }, CONFIG);
}

export function redrawCharts() {
  for (const element of drawnIn(document)) draw(element, figures.get(element));
}

/** Plotly listens to the window for each chart, which would keep old pages in memory. */
export function discardCharts(within) {
  for (const element of drawnIn(within)) window.Plotly.purge(element);
}

/** Plotly reads tags and %{templates} in any label, so users' text goes through here. */
export function plain(text, limit = 200) {
  const letters = [...String(text)];
  const short = letters.length > limit ? `${letters.slice(0, limit - 1).join("")}…` : letters.join("");
  return short.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** A whole name for a label, broken between its words into lines of about `letters`. */
export function wrapped(text, letters) {
  const lines = [];
  for (const word of words(text).flatMap((each) => each.match(new RegExp(`.{1,${letters + 2}}`, "gsu")) ?? [])) {
    if (lines.length && lines.at(-1).length + word.length <= letters) lines[lines.length - 1] += word;
    else lines.push(word);
  }
  return lines.map((line) => plain(line)).join("<br>");
}

export const wantsLogScale = (values) => Math.min(...values) > 0 && Math.max(...values) > 300 * Math.min(...values);

const drawnIn = (root) => [...root.querySelectorAll(".chart")].filter((element) => figures.has(element));

/** The library is large, so pages without a chart do not wait for it. */
function loadLibrary() {
  library ??= new Promise((resolve, reject) => {
    const onerror = () => {
      library = null;
      reject(new Error("The charts could not be loaded."));
    };
    document.head.append(h("script", { src: "static/plotly.min.js", onload: () => resolve(window.Plotly), onerror }));
  });
  return library;
}

function defaults(colours, family) {
  const axis = {
    gridcolor: colours.line,
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    minorloglabels: "complete",
    title: { standoff: 8 },
  };
  return {
    font: { family, size: 12, color: colours.muted },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 8, t: 8, b: 8 },
    hoverlabel: { bgcolor: colours.card, bordercolor: colours.faint, font: { color: colours.text } },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    showlegend: false,
    // On a touch screen, a drag over a chart should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: axis,
    yaxis: axis,
  };
}
