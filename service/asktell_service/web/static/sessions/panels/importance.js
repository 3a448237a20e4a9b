// Which parameters matter.
import { h, show } from "../../dom.js";
import { percent } from "../../format.js";
import { bar, card, empty, longName } from "../../widgets.js";

const MOST_RANKED = 10;

export function importancePanel() {
  const body = h("div.stack");
  const element = card({ title: "Which parameters matter", hint: "Share of the change in value, over the ranges tried." }, body);
  return {
    element,
    update({ session, insights: { importance, sample } }) {
      element.hidden = session.matches === "self" || sample.series.length === 0 || sample.trials.length === 0;
      if (!sample.whole) return show(body, empty("This session tunes too many numbers to rank them."));
      if (!importance) return show(body, empty("The results do not say yet: too few for this many parameters, or too noisy."));
      const shares = Object.entries(importance.shares).slice(0, MOST_RANKED);
      const rest = Object.keys(importance.shares).length - shares.length;
      show(
        body,
        h("div.shares", shares.map(([name, share]) => [longName(name), bar(share, name), h("span", percent(share))])),
        h(
          "p.muted",
          rest > 0 && `${rest} more matter less. `,
          `These effects explain ${percent(importance.explained)} of the variation.`,
          importance.explained < 0.95 && " The rest is noise, or parameters acting together.",
        ),
      );
    },
  };
}
