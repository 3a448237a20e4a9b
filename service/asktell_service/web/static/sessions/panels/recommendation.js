// The parameters to ship, how sure their value is, and which goals they meet.
import { getVerbatim } from "../../api.js";
import { h, saveFile, show } from "../../dom.js";
import { beside, digitsOfInterval, digitsToTellApart, exact, interval, number, plural, range } from "../../format.js";
import { badge, button, card, empty, figure, longName, table } from "../../widgets.js";
import { setting, valueName } from "../terms.js";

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
      show(body, best.goals && goals(best), h("div.figures", value(session, best), gain(best)), values(session, best));
    },
  };
}

function whyNone({ counts }) {
  if (counts.complete) return "No trial has met the constraints yet.";
  return counts.failed ? "Every trial has failed so far." : "It appears with the first result.";
}

function value(session, { recommended, trial, start }) {
  const label = valueName(session);
  const digits = digitsToTellApart([recommended.value, start?.value], recommended.interval ? digitsOfInterval(recommended.interval) : 4);
  const text = beside(recommended.value, [session.target], digits);
  if (!session.noisy) return figure(label, text, `trial ${trial.id}`);
  if (recommended.value === null) return figure(label, "Not measured yet", "This is the centre of the search.");
  const sure = recommended.interval && `95% interval ${interval(recommended.interval)}, `;
  return figure(label, text, sure, `from ${plural(recommended.samples, "run")}`);
}

function gain(best) {
  if (best.gain === null) return null;
  const change = best.gain === 0 ? "the same" : `${number(Math.abs(best.gain), 3)} ${best.gain > 0 ? "better" : "worse"}`;
  const scored = number(best.start.value, digitsToTellApart([best.recommended.value, best.start.value]));
  return figure("Against your start", change, `which scored ${scored}`);
}

const within = ({ low, high }, value) => value >= (low ?? value) && value <= (high ?? value);
const reading = ({ low, high }, value) => beside(value, [low, high], 3);

function goals({ goals: byName, start, trial }) {
  // Until a noisy session has re-run its recommendation, the best trial is all there is to go by.
  const measured = Object.values(byName).every((goal) => goal.met !== null);
  const rows = Object.entries(byName).map(([name, goal]) => {
    const luckiest = { value: trial.metrics[name], met: within(goal, trial.metrics[name]) };
    return { name, ...goal, ...(measured ? {} : luckiest), before: start?.metrics[name] };
  });
  const columns = [
    { title: "Goal", cell: (goal) => [longName(goal.name), h("p.muted", range(goal, exact))] },
    start && { title: "Start", cell: (goal) => h("span.muted", reading(goal, goal.before)), wideOnly: true },
    { title: measured ? "Now" : "Luckiest trial", cell: (goal) => [badge(goal.met ? "met" : "missed"), " ", reading(goal, goal.value)] },
  ];
  const met = rows.filter((goal) => goal.met).length;
  const before = start && ` Your start met ${rows.filter((goal) => within(goal, goal.before)).length}.`;
  const verdict = `${measured ? "It" : "The luckiest trial"} meets ${met} of ${plural(rows.length, "goal")}.`;
  return [h("p", h("strong", verdict), before), table(columns.filter(Boolean), rows)];
}

function values({ space }, { recommended, start }) {
  const written = (params, name) => setting(params?.[name], space[name], digitsToTellApart([start?.params?.[name], recommended.params[name]], 5));
  const before = (name) => written(start.params, name);
  const columns = [
    { title: "Parameter", cell: ({ name }) => longName(name) },
    start && { title: "Start", cell: ({ name }) => h("span.muted", before(name)), wideOnly: true },
    { title: "Recommended", cell: ({ name }) => [h("strong", written(recommended.params, name)), start && h("div.muted.narrow-only", "was ", before(name))] },
  ];
  return table(columns.filter(Boolean), Object.keys(space).map((name) => ({ name })));
}
