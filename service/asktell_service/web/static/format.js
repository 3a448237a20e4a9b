// Numbers, times and parameter values as people read them.

export const NOTHING = "–";

export function number(value, digits = 4) {
  if (value === null || value === undefined) return NOTHING;
  if (Number.isSafeInteger(value)) return String(value);
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e9) return value.toExponential(Math.max(2, digits - 2));
  return size >= 10 ** digits ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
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
export const percent = (share) => `${Math.round(100 * share)}%`;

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

export function range({ low = null, high = null }) {
  if (low === null) return high === null ? "any" : `at most ${number(high)}`;
  return high === null ? `at least ${number(low)}` : `${number(low)} to ${number(high)}`;
}

/** With enough digits to tell the ends apart. */
export function interval([low, high]) {
  const needed = Math.ceil(Math.log10(Math.max(-low, high) / (high - low))) + 2;
  const digits = Number.isFinite(needed) ? Math.min(Math.max(needed, 3), 12) : 4;
  return `${number(low, digits)} to ${number(high, digits)}`;
}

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
  const [low, high] = [Math.min, Math.max].map((pick) => number(all.reduce((a, b) => pick(a, b)), 3));
  return low === high ? `all ${low}` : `${low} … ${high}`;
}
