// The columns of the table of trials.
//
// A column has a `name`, and `cells(trials)`, which gives the function that writes one trial's cell
// among those. `by` names one that can be sorted, `read(trial)` gives what to compare if the server
// does not sort it, and `needed(trials)` may leave it out.
import { h } from "../dom.js";
import { beside, digitsToTellApart, moment, NOTHING, number } from "../format.js";
import { badge, longName } from "../widgets.js";
import { setting } from "./terms.js";

const SCALARS = ["float", "int", "choice", "bool"];
const MOST_DIGITS = 8;

/** `own` are the session's parameters and metrics. `toggled(trial, open)` hears of opened errors. */
export function trialColumns({ space, metrics, goals, target, direction, matches }, toggled) {
  const plain = (name, cell) => ({ name, cells: () => cell });
  const numeric = (read, write) => (trials) => {
    const digits = digitsToTellApart(trials.map(read), 4, MOST_DIGITS);
    return (trial) => write(read(trial), digits);
  };
  const parameter = ([name, spec]) => {
    const read = (trial) => ownField(trial.params, name);
    const own = numeric(read, (value, digits) => setting(value, spec, digits));
    const against = (trial) => h("span.muted", " vs ", setting(ownField(trial.opponent, name), spec, 4));
    const both = (trials, cell = own(trials)) => (trial) => [cell(trial), against(trial)];
    return { name, by: SCALARS.includes(spec.type) && `params.${name}`, read, cells: matches === "self" ? both : own };
  };
  const metric = (name) => {
    const [read, goal] = [(trial) => ownField(trial.metrics, name), ownField(goals, name)];
    return { name, by: `metrics.${name}`, read, cells: numeric(read, (value, digits) => beside(value, [goal?.low, goal?.high], digits)) };
  };
  const values = numeric((trial) => trial.value, (value, digits) => beside(value, [target], digits));
  return {
    before: [
      { ...plain("Trial", (trial) => number(trial.id)), by: "id", fallsFirst: true },
      plain("Status", (trial) => badge(trial.feasible === false ? "infeasible" : trial.status)),
      { name: matches ? "Score" : "Value", by: "value", fallsFirst: direction === "maximize", cells: values },
      { ...plain("Error", (trial) => error(trial, toggled)), needed: (trials) => trials.some((trial) => trial.error) },
    ],
    own: [...Object.entries(space).map(parameter), ...metrics.map(metric)],
    after: [
      { ...plain("Notes", notes), needed: (trials) => trials.some((trial) => notes(trial).length) },
      { ...plain("Worker", ({ worker }) => longName(worker ?? NOTHING)), by: "worker", read: (trial) => trial.worker },
      plain("Seed", (trial) => trial.seed ?? NOTHING),
      plain("Finished", (trial) => moment(trial.finished_at)),
    ],
  };
}

/** A user may name a parameter or a metric `constructor`. */
const ownField = (fields, name) => (fields && Object.hasOwn(fields, name) ? fields[name] : undefined);

const notes = (trial) => Object.entries(trial.notes ?? {}).map(([name, text]) => h("p.prose", h("span.muted", name), " ", text));

function error(trial, toggled) {
  if (!trial.error) return null;
  if (trial.error.trim() === trial.cause) return h("p.prose", trial.cause);
  const ontoggle = ({ target }) => toggled(trial, target.open);
  return h("details.prose", { ontoggle }, h("summary", trial.cause), h("pre", trial.error));
}
