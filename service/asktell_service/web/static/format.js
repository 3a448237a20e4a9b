// Numbers, times and parameter values as people read them.

export const NOTHING = "–";
const MOST_DIGITS = 19; // a float has 17, and `number` spends two on an exponent

export function number(value, digits = 4) {
  if (value === null || value === undefined) return NOTHING;
  if (Number.isSafeInteger(value)) return String(value);
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e9) return value.toExponential(Math.max(2, digits - 2));
  return size >= 10 ** digits ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
}

/** As the user wrote it: a bound, a target or a choice is never rounded. */
export const exact = (value) => String(value);

/** With enough digits to read as on the same side of each of `marks` as it really is. */
export function beside(value, marks, digits = 4) {
  if (typeof value !== "number") return NOTHING;
  const text = number(value, digits);
  const honest = (mark) => typeof mark !== "number" || Math.sign(Number(text) - mark) === Math.sign(value - mark);
  return marks.every(honest) || digits > MOST_DIGITS ? text : beside(value, marks, digits + 1);
}

/** The fewest digits, up to `most`, with which those of `values` that differ also read differently. */
export function digitsToTellApart(values, digits = 4, most = MOST_DIGITS) {
  const numbers = [...new Set(values.filter((value) => typeof value === "number"))];
  while (digits < most && new Set(numbers.map((value) => Number(number(value, digits)))).size < numbers.length) digits += 1;
  return digits;
}

/** A column's value as its file wrote it: a share as a percentage, seconds as a clock time. */
export function measure(value, unit = "") {
  if (unit === "%") return `${number(100 * value)}%`;
  const sign = value < 0 ? "-" : "";
  const size = Math.abs(value);
  if (unit !== "duration") return sign + unit + number(size);
  if (size < 60) return `${number(value)} s`;
  const seconds = Math.round(size);
  const rest = [Math.floor(seconds / 60) % 60, seconds % 60].map((part) => String(part).padStart(2, "0"));
  return sign + [Math.floor(seconds / 3600), ...rest].join(":");
}

export const count = (value) => value.toLocaleString("en");
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Only none is 0%, and only all is 100%. */
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 1 - 1e-9 ? ">99%" : `${Math.round(100 * share)}%`;
}

/** A name in pieces, each ending where a line may: after a separator, or before a camelCase hump. */
export const words = (text) => String(text).split(/(?<=[._\-/:\] ])(?=[^._\-/:\] ])|(?<=[a-z])(?=[A-Z])|(?=\[)/);

export function ago(seconds) {
  if (seconds < 10) return "just now";
  if (seconds < 60) return `${10 * Math.floor(seconds / 10)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}

export function moment(time) {
  if (!time) return NOTHING;
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** `format` writes one end; by default, with enough digits to tell the two apart. */
export function range({ low = null, high = null }, format = (end) => number(end, digitsToTellApart([low, high]))) {
  if (low === null) return high === null ? "any" : `at most ${format(high)}`;
  return high === null ? `at least ${format(low)}` : `${format(low)} to ${format(high)}`;
}

/** Enough digits to show an interval's width. */
export function digitsOfInterval([low, high]) {
  const needed = Math.ceil(Math.log10(Math.max(-low, high) / (high - low))) + 2;
  return Number.isFinite(needed) ? Math.min(Math.max(needed, 3), 12) : 4;
}

export const interval = (ends) => ends.map((end) => number(end, digitsOfInterval(ends))).join(" to ");

/** A parameter's value on one line. */
export function parameter(value, digits = 4) {
  if (typeof value === "number") return number(value, digits);
  if (value === undefined) return NOTHING;
  if (value?.layers) {
    const sizes = [value.layers[0].weights.length, ...value.layers.map(({ bias }) => bias.length)];
    return `network ${sizes.join(" → ")}`;
  }
  if (!Array.isArray(value)) return String(value);
  const all = value.flat(Infinity);
  if (all.length <= 4) return all.map((x) => number(x, 3)).join(", ");
  const ends = [Math.min, Math.max].map((pick) => all.reduce((a, b) => pick(a, b)));
  const [low, high] = ends.map((end) => number(end, digitsToTellApart(ends, 3)));
  return low === high ? `all ${low}` : `${low} … ${high}`;
}
