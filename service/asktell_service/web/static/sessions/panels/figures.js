// The session in four numbers.
import { h, show } from "../../dom.js";
import { count, exact, number, plural } from "../../format.js";
import { figure } from "../../widgets.js";
import { bestValue, budget, fleet, valueName } from "../terms.js";

export function figuresPanel() {
  const element = h("section.card.figures", { "aria-label": "Figures" });
  return {
    element,
    live: true,
    update({ session, insights, best: { gain } }) {
      const { counts, imported, target, goals, noisy } = session;
      const what = session.objectives ? valueName(session) : "value";
      const best = goals && !session.objectives ? (noisy ? "Luckiest trial's miss" : "Closest to the goals") : `${noisy ? "Luckiest" : "Best"} ${what}`;
      show(
        element,
        figure("Trials", budget(session), imported > 0 && `and ${count(imported)} imported`),
        figure(...(session.matches ? ["Elo over the start", number(gain, 3)] : [best, bestValue(session)]), target !== null && `target ${exact(target)}`),
        figure("Failed", count(counts.failed), counts.expired > 0 && `and ${count(counts.expired)} not returned`),
        figure("Workers", fleet(insights.workers), counts.pending > 0 && `${plural(counts.pending, "trial")} being played`),
      );
    },
  };
}
