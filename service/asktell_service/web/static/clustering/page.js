// One clustering: its progress while it runs, and then its groups.
import { download, get, mayChange, pathOf, send } from "../api.js";
import { h, show } from "../dom.js";
import { count, percent, plural } from "../format.js";
import { chart, draw } from "../plot.js";
import { badge, bar, button, card, groupMenu, longName, note } from "../widgets.js";
import { groupColour, groupMap, profileRows, profiles, scores } from "./charts.js";
import { byLabels } from "./options.js";

const MOST_GROUPS_LISTED = 60;
const PROFILE_COLUMNS = 16;
const PROFILE_GROUPS = 10;
const DEVICES = { cpu: "the CPU", cuda: "the GPU", dask: "a Dask cluster" };

export function clusteringPage({ name, refresh }) {
  const path = pathOf("clusterings", name);
  const header = h("div.row.apart");
  const body = h("div.stack");
  let drawn = false;

  const actions = (job) => [
    mayChange() && h("a", { href: `#/datasets/${job.dataset}/${job.name}` }, "Try other settings"),
    job.result && button("Download labels", () => download(`${path}/labels?format=csv`, `${name}-labels.csv`)),
    mayChange() && unfinished(job) && button("Cancel", () => send("POST", `${path}/cancel`).then(refresh)),
  ];

  return {
    element: h("div.stack", header, body),
    async load(reveal) {
      if (drawn) return;
      const job = await get(path);
      const title = h("div", h("div.row", h("h1", longName(job.name)), badge(job.status)), h("p.muted", summary(job)));
      show(header, title, h("div.row", actions(job)));
      if (!job.result) return show(body, state(job));
      const map = await get(`${path}/map`);
      reveal();
      await showResult(body, job.result, map);
      drawn = true;
    },
  };
}

const rowsUsed = (result) => result.sizes.reduce((sum, size) => sum + size, 0);
const unfinished = (job) => job.status === "queued" || job.status === "running";

function summary({ dataset, result }) {
  if (!result) return `From ${dataset}`;
  return `${plural(result.k, "group")} in ${plural(rowsUsed(result), "row")} of ${dataset} · found on ${DEVICES[result.device]}`;
}

function state(job) {
  if (!unfinished(job)) return note(job.error ?? "This job was cancelled.", "warning");
  const title = job.status === "queued" ? "Waiting for its turn" : "Finding groups";
  return card({ title, hint: `${job.stage ?? ""} ${percent(job.progress)}` }, bar(job.progress, "Progress"));
}

async function showResult(body, result, map) {
  const mapChart = chart("Map of the groups", "tall");
  const profile = profileCard(result);
  const explained = percent(map.axes.reduce((sum, axis) => sum + axis.explained, 0));
  const aboutMap = `Rows that are alike lie close together. This view holds ${explained} of the differences between them.`;
  const sampled = map.x.length < rowsUsed(result) ? ` It shows a sample of ${count(map.x.length)}.` : "";
  const scoreChart = result.scores?.length > 0 && chart("Score of each number of groups", "small");
  show(
    body,
    h("div.stack.tight", result.warnings.map((warning) => note(byLabels(warning), "warning"))),
    h("div.tiles", result.clusters.slice(0, MOST_GROUPS_LISTED).map(groupCard)),
    result.k > MOST_GROUPS_LISTED && note(`These are the ${MOST_GROUPS_LISTED} largest groups. The labels cover all.`),
    card({ title: "Map", hint: aboutMap + sampled }, mapChart),
    profile.element,
    scoreChart && card({ title: `Why ${result.k}?`, hint: whyThisMany(result) }, scoreChart),
  );
  await draw(mapChart, groupMap(map, result, mapChart));
  await profile.redraw();
  if (scoreChart) await draw(scoreChart, scores(result));
}

function profileCard(result) {
  const element = chart("Profiles of the groups");
  const [rows, groups] = [profileRows(result), result.sizes.map((_, group) => ({ group, name: `Group ${group}` }))];
  const redraw = () => {
    const shown = columnMenu.pick(rows);
    element.style.height = `${40 + 34 * Math.min(rows.length, PROFILE_COLUMNS)}px`;
    return draw(element, profiles(shown, groupsMenu.pick(groups).map(({ group }) => group)));
  };
  const columnMenu = groupMenu("Columns", PROFILE_COLUMNS, redraw);
  const groupsMenu = groupMenu("Groups", PROFILE_GROUPS, redraw);
  const hint = "Each group's centre: green is above the table's, purple below. The columns that part the groups most come first.";
  return { element: card({ title: "Profiles", hint, tools: [columnMenu.element, groupsMenu.element] }, element), redraw };
}

function whyThisMany({ k, scores }) {
  const best = scores.reduce((a, b) => (b.silhouette > a.silhouette ? b : a));
  const tie = ` ${best.k} scored a little higher, but the score favours merging two clear groups when a third is far off, so a near tie goes to more groups.`;
  return `A higher score means more distinct groups.${best.k < k ? tie : ""}`;
}

function groupCard(group) {
  const dot = h("span", { "aria-hidden": "true" }, "● ");
  dot.style.color = groupColour(group.cluster);
  const typical = group.typical.slice(0, 3).map(({ id, row }) => id ?? `row ${row}`);
  return h(
    "section.card.stack.tight",
    h("div.row.apart", h("h2", dot, `Group ${group.cluster}`), h("span.muted", `${plural(group.size, "row")} · ${percent(group.share)}`)),
    h("p", group.summary),
    h("p.muted", `Typical: ${typical.join(", ")}`),
  );
}
