// The figures of a clustering's result.
import { measure } from "../format.js";
import { plain } from "../plot.js";

// Okabe and Ito's colours, which colour-blind readers can tell apart, with grey for their black.
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"];
const MOST_MARKED_GROUPS = 24;
const LETTER_PIXELS = 9;

export const groupColour = (group) => PALETTE[group % PALETTE.length];

export const groupMap = (map, result, element) => (colours) => {
  const room = [element.clientWidth, element.clientHeight].map((pixels) => Math.floor(pixels / LETTER_PIXELS));
  // One or two columns are drawn as they are; more are blended, and the blend has no units.
  const axes = map.axes.map(({ label }, i) =>
    result.columns.length <= 2
      ? columnAxis(label, [map.x, map.y][i], result, room[i])
      : { title: { text: `${plain(leading(label, room[i]), room[i])} →` }, showticklabels: false },
  );
  const rows = {
    mode: "markers",
    x: map.x,
    y: map.y,
    text: map.labels.map((group, i) => `${plain(map.ids?.[i] ?? `row ${map.rows[i]}`)}<br>Group ${group}`),
    hoverinfo: "text",
    marker: { size: 7, opacity: 0.7, color: map.labels.map(groupColour) },
  };
  const annotations = map.centers.slice(0, MOST_MARKED_GROUPS).map(([x, y], group) => ({
    x: axes[0].type === "log" ? Math.log10(x) : x, // as Plotly places notes on such an axis
    y: axes[1].type === "log" ? Math.log10(y) : y,
    text: String(group),
    showarrow: false,
    borderpad: 3,
    bgcolor: colours.card,
    bordercolor: groupColour(group),
    font: { color: colours.text, weight: 700 },
  }));
  return { data: [rows], layout: { xaxis: axes[0], yaxis: axes[1], annotations } };
};

const unitOf = (result, column) => (Object.hasOwn(result.units, column) ? result.units[column] : undefined);

function columnAxis(column, values, result, letters) {
  const unit = unitOf(result, column);
  const axis = { title: { text: plain(column, letters) }, showticklabels: column !== "" };
  if (result.compressed?.includes(column) && values.every((value) => value > 0)) Object.assign(axis, { type: "log", exponentformat: "none" });
  if (unit === "%") return { ...axis, tickformat: "~%" };
  return unit === "duration" ? { ...axis, ticksuffix: " s" } : { ...axis, tickprefix: unit && plain(unit) };
}

/** As many of a label's comma-separated parts as fit. */
function leading(label, letters) {
  const end = label.length > letters ? label.lastIndexOf(", ", letters) : -1;
  return end > 0 ? label.slice(0, end) : label;
}

/** Each column with its centres, those that part the groups most coming first. */
export function profileRows(result) {
  const deviation = (center, group, j) => result.deviations?.[group][j] ?? (center[j] - result.means[j]) / (result.stds[j] || 1);
  return result.columns
    .map((name, j) => ({
      name,
      unit: unitOf(result, name),
      values: result.centers.map((center) => center[j]),
      deviations: result.centers.map((center, group) => deviation(center, group, j)),
    }))
    .sort((a, b) => contrast(b) - contrast(a));
}

export const profiles = (rows, groups) => (colours) => {
  const heatmap = {
    type: "heatmap",
    z: rows.map((row) => groups.map((group) => row.deviations[group])),
    text: rows.map((row) => groups.map((group) => measure(row.values[group], row.unit))),
    texttemplate: "%{text}",
    textfont: { color: colours.text },
    hovertemplate: "%{text}<extra></extra>",
    colorscale: [[0, "#9a6fd0"], [0.5, colours.line], [1, "#2fa58b"]],
    zmin: -2,
    zmax: 2,
    xgap: 3,
    ygap: 3,
    showscale: false,
  };
  const axis = (ticktext) => ({ tickvals: [...ticktext.keys()], ticktext, ticks: "", ticklabelstandoff: 6, showgrid: false, fixedrange: true });
  const xaxis = { ...axis(groups.map((group) => `Group ${group}`)), side: "top" };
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
