// The trade-off between several objectives. A click on a trial shows and downloads its values.
import { get, getVerbatim } from "../../api.js";
import { h, saveFile, show } from "../../dom.js";
import { digitsToTellApart, interval, number, plural } from "../../format.js";
import { chart, draw, plain, wantsLogScale } from "../../plot.js";
import { button, card, empty, field, longName, select, table } from "../../widgets.js";
import { aim, hasFront, setting } from "../terms.js";

const MOST_TRIALS = 400;
const MOST_LETTERS = 1_000_000; // of parameters, in each of the two lists that are read

export function frontPanel({ path }) {
  const plot = chart("The front", "tall");
  const [menus, choice, about] = [h("div.row"), h("div.stack.wrapping"), h("p.muted")];
  const waiting = empty("It appears with the first feasible result.");
  const body = h("div.columns", choice, h("div.stack", menus, plot, about));
  const element = card({ title: "Front", hint: "No other trial is better in every objective. Click one to see its values." }, waiting, body);
  let [session, best, front, others, axes, clicked, listening] = [null, null, [], [], null, null, false];

  const balanced = () => front.find(({ id }) => id === best.trial.id);
  const chosen = () => front.find(({ id }) => id === clicked?.id) ?? clicked ?? balanced();
  const pick = (trial) => trial && redraw((clicked = trial));

  async function redraw() {
    front.sort((a, b) => a.metrics[axes[0]] - b.metrics[axes[0]]);
    const [trial, place] = [chosen(), front.indexOf(chosen())];
    const step = (label, by) => button(label, () => pick(place < 0 ? balanced() : front[place + by]));
    const standing = trial === balanced() ? "the recommendation" : place < 0 && "no longer on the front";
    show(
      choice,
      h("p", h("strong", `Trial ${trial.id}`), standing && `, ${standing}`, session.noisy && h("span.muted", ` (${plural(trial.samples, "run")})`)),
      h("div.row", step("Previous", -1), step("Next", 1), trial.params && button("Download values", () => download(path, session, trial))),
      objectives(session, trial, front),
      trial.params && values(session, trial),
    );
    await draw(plot, figure({ session, front, others, axes, trial, balanced: balanced(), start: best.start }));
    if (!listening && plot.on) plot.on("plotly_click", ({ points }) => pick(front.find(({ id }) => id === points[0].customdata)));
    listening ||= Boolean(plot.on);
  }

  function showMenus(names) {
    const menu = (label, axis) => {
      const onchange = ({ target }) => redraw((axes[axis] = target.value));
      return field(label, select({ onchange }, names.map((name) => [name, name]), axes[axis]));
    };
    menus.hidden = names.length < 3;
    show(menus, menu("Across", 0), menu("Up", 1));
  }

  return {
    element,
    async update(view) {
      element.hidden = !hasFront(view.session);
      if (element.hidden) return;
      if (view.session.uid !== session?.uid) [axes, clicked] = [Object.keys(view.session.objectives).slice(0, 2).reverse(), null];
      ({ session, best } = view);
      [body.hidden, waiting.hidden] = [!best.recommended, Boolean(best.recommended)];
      if (body.hidden) return;
      const limit = Math.max(10, Math.min(MOST_TRIALS, Math.floor(MOST_LETTERS / JSON.stringify(best.recommended.params).length)));
      const lists = [`front?thinned=true&limit=${limit}`, `trials?status=complete&order=-id&limit=${limit}`];
      [front, others] = await Promise.all(lists.map(async (list) => (await get(`${path}/${list}`)).items));
      const whole = front.length < limit ? plural(front.length, "trial") : `${limit} trials from all along it`;
      about.textContent = `${whole}${session.noisy ? ", at their estimated means" : ""}. Faint marks are the latest results.`;
      if (!balanced()) front.push({ ...best.trial, ...best.recommended });
      showMenus(Object.keys(session.objectives));
      await redraw();
    },
  };
}

/** As the server wrote them, so that 1.0 stays 1.0. */
async function download(path, { name }, { id }) {
  const [trial] = (await getVerbatim(`${path}/trials?cursor=${id - 1}&limit=1`)).items;
  saveFile(`${name}-${id}.json`, new Blob([JSON.stringify(trial.params, null, 2)], { type: "application/json" }));
}

function objectives(session, { metrics, intervals }, front) {
  const digits = (name) => digitsToTellApart(front.map((trial) => trial.metrics[name]), 4, 6);
  const columns = [
    { title: "Metric", cell: ({ name }) => [longName(name), Object.hasOwn(session.objectives, name) && h("p.muted", aim(session.objectives[name]))] },
    { title: "Value", cell: ({ name }) => [h("strong", number(metrics[name], digits(name))), intervals && Object.hasOwn(intervals, name) && h("p.muted", interval(intervals[name]))] },
  ];
  return table(columns, Object.keys({ ...session.objectives, ...session.goals }).map((name) => ({ name })));
}

function values({ space }, { params }) {
  const columns = [
    { title: "Parameter", cell: ({ name }) => longName(name) },
    { title: "Value", cell: ({ name }) => setting(params[name], space[name], 5) },
  ];
  return table(columns, Object.keys(params).map((name) => ({ name })));
}

const figure = ({ session, front, others, axes, trial, balanced, start }) => (colours) => {
  const names = Object.keys(session.objectives);
  const label = ({ id, metrics }) => [`Trial ${id}`, ...names.map((name) => `${plain(name, 40)} ${number(metrics[name])}`)].join("<br>");
  const marks = (name, trials, marker) => {
    const [x, y] = axes.map((axis) => trials.map(({ metrics }) => metrics[axis]));
    return { name, x, y, marker, mode: "markers", hoverinfo: "skip", cliponaxis: name === "Results" };
  };
  // The front sets the ranges, or a few bad results would squeeze it into a corner.
  const [xaxis, yaxis] = axes.map((name) => {
    const all = [...front, trial, start ?? trial].map(({ metrics }) => metrics[name]);
    const log = wantsLogScale(all);
    const [low, high] = [Math.min(...all), Math.max(...all)].map(log ? Math.log10 : Number);
    const room = (high - low) / 10 || Math.abs(low) / 10 || 1;
    const text = `${plain(name, 40)} (${aim(session.objectives[name])})`;
    return { title: { text }, type: log ? "log" : "linear", tickformat: ".7~g", range: [low - room, high + room] };
  });
  const data = [
    { ...marks("Results", others, { color: colours.faint, size: 5, opacity: 0.6 }), showlegend: false },
    { ...marks("Front", front, { color: colours.accent, size: 9 }), customdata: front.map(({ id }) => id), text: front.map(label), hoverinfo: "text" },
    marks("Recommended", [balanced], { color: colours.best, size: 13, symbol: "diamond" }),
    start && marks("Start", [start], { color: colours.muted, size: 10, symbol: "x" }),
    { ...marks("Chosen", [trial], { color: colours.text, size: 21, symbol: "circle-open", line: { width: 2 } }), showlegend: false },
  ];
  return { data: data.filter(Boolean), layout: { xaxis, yaxis, showlegend: true, hovermode: "closest", uirevision: axes.join(" ") } };
};
