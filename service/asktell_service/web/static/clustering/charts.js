// The figures of a clustering's result.
import { measure } from "../format.js";
import { plain } from "../plot.js";

// Okabe and Ito's colours, which colour-blind readers can tell apart, with grey for their black.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"];
const MOST_PROFILE_COLUMNS = 16;
const MOST_PROFILE_GROUPS = 24;
const LETTER_PIXELS = 9;

export const groupColour = (group) => PALETTE[group % PALETTE.length];

export const groupMap = (map, result, element) => (colours) => {
  const rows = {
    mode: "markers",
    x: map.x,
    y: map.y,
    text: map.labels.map((group, i) => `${plain(map.ids?.[i] ?? `row ${map.rows[i]}`)}<br>Group ${group}`),
    hoverinfo: "text",
    marker: { size: 7, opacity: 0.7, color: map.labels.map(groupColour) },
  };
  const annotations = map.centers.slice(0, MOST_PROFILE_GROUPS).map(([x, y], group) => ({
    x,
    y,
    text: String(group),
    showarrow: false,
    borderpad: 3,
    bgcolor: colours.card,
    bordercolor: groupColour(group),
    font: { color: colours.text, weight: 700 },
  }));
  // One or two columns are drawn as they are; more are blended, and the blend has no units.
  const exact = result.columns.length <= 2;
  const room = [element.clientWidth, element.clientHeight].map((pixels) => Math.floor(pixels / LETTER_PIXELS));
  const [xaxis, yaxis] = map.axes.map(({ label }, i) => ({
    title: { text: exact ? plain(label, room[i]) : `${plain(leading(label, room[i]), room[i])} →` },
    showticklabels: exact && label !== "",
  }));
  return { data: [rows], layout: { xaxis, yaxis, annotations } };
};

/** As many of a label's comma-separated parts as fit. */
function leading(label, letters) {
  const end = label.length > letters ? label.lastIndexOf(", ", letters) : -1;
  return end > 0 ? label.slice(0, end) : label;
}

export const profileHeight = (result) => 40 + 34 * Math.min(result.columns.length, MOST_PROFILE_COLUMNS);

export const profiles = (result) => (colours) => {
  const centers = result.centers.slice(0, MOST_PROFILE_GROUPS);
  const rows = result.columns
    .map((name, j) => ({
      name,
      unit: new Map(Object.entries(result.units)).get(name),
      values: centers.map((center) => center[j]),
      deviations: centers.map((center) => (center[j] - result.means[j]) / (result.stds[j] || 1)),
    }))
    .sort((a, b) => contrast(b) - contrast(a))
    .slice(0, MOST_PROFILE_COLUMNS);
  const heatmap = {
    type: "heatmap",
    z: rows.map((row) => row.deviations),
    text: rows.map((row) => row.values.map((value) => measure(value, row.unit))),
    texttemplate: centers.length <= 10 ? "%{text}" : "",
    hovertemplate: "%{text}<extra></extra>",
    colorscale: [[0, "#9a6fd0"], [0.5, colours.line], [1, "#2fa58b"]],
    zmin: -2,
    zmax: 2,
    xgap: 3,
    ygap: 3,
    showscale: false,
  };
  const axis = (ticktext) => ({ tickvals: [...ticktext.keys()], ticktext, ticks: "", ticklabelstandoff: 6, showgrid: false, fixedrange: true });
  const xaxis = { ...axis(centers.map((_, group) => `Group ${group}`)), side: "top" };
  const yaxis = { ...axis(rows.map((row) => plain(row.name, 28))), autorange: "reversed" };
  return { data: [heatmap], layout: { xaxis, yaxis } };
};

export const scores = (result) => (colours) => {
  const bars = {
    type: "bar",
    x: result.scores.map((score) => score.k),
    y: result.scores.map((score) => score.silhouette),
    marker: { color: result.scores.map((score) => (score.k === result.k ? colours.accent : colours.faint)) },
    hovertemplate: "%{x} groups: %{y:.2f}<extra></extra>",
  };
  const xaxis = { title: { text: "Number of groups" }, type: "category" };
  return { data: [bars], layout: { xaxis, yaxis: { title: { text: "Score (silhouette)" } } } };
};

const contrast = (row) => Math.max(...row.deviations) - Math.min(...row.deviations);
