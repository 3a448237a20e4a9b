// How the list and the panels speak of a session's value, parameters, budget and workers.
import { h } from "../dom.js";
import { beside, count, exact, parameter } from "../format.js";
import { bar, longName } from "../widgets.js";

export const hasFront = ({ objectives }) => Object.keys(objectives ?? {}).length > 1;
export const aim = (direction) => (direction === "maximize" ? "higher is better" : "lower is better");
/** With objectives, a trial's value is the first of them. */
export const valueName = ({ objectives, goals, matches }) =>
  objectives ? Object.keys(objectives)[0] : goals ? "Distance from the goals" : matches ? "Score" : "Value";
export const bestValue = (session) => beside(session.matches ? null : session.best_value, [session.target]);
export const budgetUsed = ({ counts: { pending, expired, ...results }, imported }) =>
  Object.values(results).reduce((sum, each) => sum + each, -imported);

/** A parameter's value. A choice or a step is one of a few, which rounding would turn into another. */
export function setting(value, { type, step }, digits) {
  if (value === undefined || (type !== "choice" && !step)) return parameter(value, digits);
  return typeof value === "string" ? longName(value) : exact(value);
}

export function budget(session) {
  const used = budgetUsed(session);
  if (session.max_trials === null) return count(used);
  return [`${count(used)} of ${count(session.max_trials)}`, bar(used / session.max_trials, "Budget used")];
}

export function fleet(workers) {
  const parts = ["working", "waiting", "silent"].flatMap((state) => {
    const size = workers.filter((worker) => worker.state === state).length;
    return size ? [h(state === "silent" ? "span.badge.warn" : "span", `${count(size)} ${state}`)] : [];
  });
  return parts.length ? parts.map((part, i) => [i > 0 && ", ", part]) : "none";
}
