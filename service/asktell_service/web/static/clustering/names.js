// Names that a person would have picked, for uploads and jobs.
import { get } from "../api.js";

/** `wish` as a valid name, numbered if it is taken. With too many to check, the server picks one. */
export async function freeName(kind, wish) {
  const stem = wish.replace(/[^\w.-]+/g, "-").slice(0, 90).replace(/^[_.-]+|[_.-]+$/g, "") || "table";
  const { items, next } = await get(`v1/${kind}`, { limit: 1000 });
  if (next) return undefined;
  const taken = new Set(items.map(({ name }) => name));
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`;
  return name;
}
