// The parameters to ship, how sure their value is, and which goals they meet.
import { getVerbatim } from "../../api.js";
import { h, saveFile, show } from "../../dom.js";
import { beside, digitsOfInterval, digitsToTellApart, exact, interval, number, plural, range } from "../../format.js";
import { badge, button, card, empty, figure, longName, table } from "../../widgets.js";
import { hasFront, setting, valueName } from "../terms.js";

export function recommendationPanel({ path }) {
  const body = h("div.stack.wrapping");
  let name = "";
  const save = button("Download JSON", async () => {
    const text = JSON.stringify((await getVerbatim(`${path}/best`)).recommended.params, null, 2);
    saveFile(`${name}.json`, new Blob([text], { type: "application/json" }));
  });
  return {
    element: card({ title: "Recommendation", tools: save }, body),
    update({ session, best }) {
      name = session.name;
      save.hidden = !best.recommended;
      if (!best.recommended) return show(body, empty(whyNone(session)));
      show(body, best.goals && goals(best), h("div.figures", value(session, best), gain(session, best)), values(session, best));
    },
  };
}

function whyNone({ counts }) {
  if (counts.complete) return "No trial has met the constraints yet.";
  return counts.failed ? "Every trial has failed so far." : "It appears with the first result.";
}

function value(session, { recommended, trial, baseline, verdict, start }) {
  if (hasFront(session)) return Object.keys(session.objectives).map((name) => figure(longName(name), number(recommended.metrics[name]), start && `was ${number(start.metrics[name])}`));
  const label = valueName(session);
  const digits = digitsToTellApart([recommended.value, baseline?.value], recommended.interval ? digitsOfInterval(recommended.interval) : 4);
  const text = beside(recommended.value, [session.target], digits);
  if (!session.noisy) return figure(label, text, `trial ${trial.id}`);
  if (recommended.value === null) return figure(label, "Not measured yet", verdict !== "start_kept" && "This is the centre of the search.");
  const sure = recommended.interval && `95% interval ${interval(recommended.interval)}, `;
  return figure(label, text, sure, recommended.samples > 0 && `from ${plural(recommended.samples, "run")}`);
}

function gain({ matches, objectives }, { verdict, gain, gain_interval: ends, baseline, recommended }) {
  if (!verdict) return null;
  const against = (...words) => figure("Against your start", ...words);
  if (verdict === "start_kept") return against("Start kept", "Nothing has been shown to be better.");
  if (baseline?.feasible === false) return against("Better", "Your start fails or breaks a constraint.");
  if (hasFront({ objectives })) return verdict === "better" ? against("Better", "And in no objective worse.") : against("A trade-off", "Not shown to be as good in every objective.");
  if (gain === null) return against(verdict === "better" ? "Better" : "Not compared yet");
  const amount = `${number(gain, 3)}${matches ? " Elo" : ""}`;
  const scored = !matches && `your start scored ${number(baseline.value, digitsToTellApart([recommended.value, baseline.value]))}`;
  const details = [verdict === "unclear" && `gain ${amount}`, ends && `95% interval ${interval(ends)}`, scored];
  return against(verdict === "better" ? `${amount} better` : "Unclear", details.filter(Boolean).join(", "));
}

const within = ({ low, high }, value) => value >= (low ?? value) && value <= (high ?? value);
const reading = ({ low, high }, value) => beside(value, [low, high], 3);

function standing({ low, high, met, interval: ends }) {
  if (ends && [low, high].some((end) => end !== null && ends[0] < end && end < ends[1])) return "unclear";
  return met ? "met" : "missed";
}

function goals({ goals: byName }) {
  const rows = Object.entries(byName).map(([name, goal]) => ({ name, ...goal }));
  const [measured, hasStart] = [rows.every((goal) => goal.met !== null), rows.every((goal) => goal.start !== null)];
  const now = (goal) => [badge(standing(goal)), " ", reading(goal, goal.value), goal.interval && h("p.muted", interval(goal.interval))];
  const columns = [
    { title: "Goal", cell: (goal) => [longName(goal.name), h("p.muted", range(goal, exact))] },
    hasStart && { title: "Start", cell: (goal) => h("span.muted", reading(goal, goal.start)), wideOnly: true },
    { title: "Now", cell: measured ? now : () => h("span.muted", "not measured") },
  ];
  const [met, unclear] = ["met", "unclear"].map((word) => rows.filter((goal) => standing(goal) === word).length);
  const before = hasStart && ` Your start met ${rows.filter((goal) => within(goal, goal.start)).length}.`;
  const verdict = measured ? `It meets ${met} of ${plural(rows.length, "goal")}${unclear ? `, with ${unclear} too close to call` : ""}.` : "Re-runs will show which goals it meets.";
  return [h("p", h("strong", verdict), before), table(columns.filter(Boolean), rows)];
}

function values({ space }, { recommended, baseline: start }) {
  const written = (params, name) => setting(params?.[name], space[name], digitsToTellApart([start?.params?.[name], recommended.params[name]], 5));
  const before = (name) => written(start.params, name);
  const columns = [
    { title: "Parameter", cell: ({ name }) => longName(name) },
    start && { title: "Start", cell: ({ name }) => h("span.muted", before(name)), wideOnly: true },
    { title: "Recommended", cell: ({ name }) => [h("strong", written(recommended.params, name)), start && h("div.muted.narrow-only", "was ", before(name))] },
  ];
  return table(columns.filter(Boolean), Object.keys(space).filter((name) => Object.hasOwn(recommended.params, name)).map((name) => ({ name })));
}
