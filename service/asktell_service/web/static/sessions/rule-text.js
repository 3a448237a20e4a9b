// A session's rules as people write them: "str + 2 * dex = 30", "near <= far", "1 <= a + b <= 5".

const TERM = /\s*([+-]?)\s*(?:((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*\*?\s*)?([a-z_][\w.]*)?\s*/iy;
const COMPARISON = /(<=|>=|==?)/;

export function writeRule({ sum, low, high }) {
  const term = ([name, weight]) => `${weight < 0 ? "-" : "+"} ${Math.abs(weight) === 1 ? "" : `${Math.abs(weight)} * `}${name}`;
  const terms = Object.entries(sum).map(term).join(" ").replace(/^\+ /, "");
  if (low === high) return `${terms} = ${low}`;
  if (high === null) return `${terms} >= ${low}`;
  return `${low === null ? "" : `${low} <= `}${terms} <= ${high}`;
}

/** One rule a line. Throws for a line that is none. */
export function readRules(text) {
  return text.split("\n").flatMap((line, i) => {
    if (!line.trim()) return [];
    const rule = readRule(line.replaceAll("≤", "<=").replaceAll("≥", ">=").replaceAll("−", "-"));
    if (!rule) throw new Error(`“Rules”, line ${i + 1}: write a sum with <=, >= or =, such as a + 2 * b <= 30`);
    return [rule];
  });
}

function readRule(line) {
  const parts = line.split(COMPARISON);
  const [sides, signs] = [0, 1].map((odd) => parts.filter((_, i) => i % 2 === odd));
  const [left, middle, right] = sides.map(readSide);
  if (signs.length === 1 && left && middle) return compared(left, signs[0], middle);
  if (signs.length !== 2 || !(left && middle && right) || left.sum.size || right.sum.size) return null;
  const [first, second] = [compared(left, signs[0], middle), compared(middle, signs[1], right)];
  return signs[0] === signs[1] && !signs[0].startsWith("=") ? { ...first, ...second } : null;
}

function compared(left, sign, right) {
  if (!left.sum.size && right.sum.size) return compared(right, { "<=": ">=", ">=": "<=" }[sign] ?? sign, left);
  const sum = new Map(left.sum);
  for (const [name, weight] of right.sum) sum.set(name, added(sum.get(name) ?? 0, -weight));
  const end = added(right.constant, -left.constant);
  return { sum: Object.fromEntries(sum), ...(sign !== "<=" && { low: end }), ...(sign !== ">=" && { high: end }) };
}

function readSide(text) {
  const side = { sum: new Map(), constant: 0 };
  TERM.lastIndex = 0;
  do {
    const isFirst = TERM.lastIndex === 0;
    const [whole, sign, digits, name] = TERM.exec(text);
    if (!(sign || isFirst) || !(name || (digits && !whole.includes("*")))) return null;
    const amount = Number(sign + (digits ?? 1));
    if (name) side.sum.set(name, added(side.sum.get(name) ?? 0, amount));
    else side.constant = added(side.constant, amount);
  } while (TERM.lastIndex < text.length);
  return side;
}

/** As in decimals: 0.1 and 0.2 make 0.3. */
const added = (a, b) => (a && b ? Number((a + b).toPrecision(15)) : a + b);
