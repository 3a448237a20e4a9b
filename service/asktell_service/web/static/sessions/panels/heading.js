// The session's name and status, what it is doing, and the buttons that act on it.
import { h, show } from "../../dom.js";
import { badge, longName } from "../../widgets.js";
import { sessionActions } from "../actions.js";

const FINISH_REASONS = {
  max_trials: "used its budget",
  target: "reached its target",
  exhausted: "tried every combination",
  stopped: "stopped by hand",
};

const OPPONENTS = { self: "Self-play", fixed: "Matches against a fixed opponent" };

export function headingPanel({ refresh }) {
  const [title, actions] = [h("div"), h("div.row")];
  return {
    element: h("div.row.apart", title, actions),
    live: true,
    update({ session }) {
      show(title, h("div.row", h("h1", longName(session.name)), badge(session.status)), h("p.muted", description(session)));
      show(actions, sessionActions(session, refresh));
    },
  };
}

function description({ objectives, goals, direction, algorithm, noisy, matches, finish_reason, phase }) {
  const aims = Object.entries(objectives ?? {}).map(([name, way], i) => `${i ? way : `M${way.slice(1)}`} ${name}`);
  const aim = objectives ? aims.join(", ") : goals ? "Aiming for goals" : direction === "maximize" ? "Higher is better" : "Lower is better";
  const state = finish_reason ? (FINISH_REASONS[finish_reason] ?? finish_reason) : phase && `now: ${phase}`;
  return [...(matches ? [OPPONENTS[matches]] : [aim, noisy && "noisy"]), `algorithm ${algorithm}`, state].filter(Boolean).join(" · ");
}
