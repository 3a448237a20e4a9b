// Builds elements. Strings always become text nodes, so users' text is never read as markup.

const HANDLERS = ["onclick", "onchange", "oninput", "onsubmit", "ontoggle"];
const USERS_ATTRIBUTES = ["open", "aria-disabled"]; // set by what the user does, not by the data

// A dialog gives the focus back to the element that had it, so that one must still be there.
let focused = null;
document.addEventListener("focusin", ({ target }) => {
  if (!target.closest("dialog")) focused = target;
});

/** h("a.muted", {href: "#/"}, "text", child, [more]); the attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(rest));
  return element;
}

/**
 * Replaces an element's children. What the user has focused, selected, opened or scrolled stays in
 * the page, and is updated from its counterpart: the new node in the same place, or with the same
 * `data-key`.
 */
export function show(element, ...children) {
  const next = nodes(children);
  const old = element.childNodes;
  if (next.length === old.length && next.every((node, i) => node.isEqualNode(old[i]))) return;
  const { anchorNode, focusNode, isCollapsed } = getSelection();
  const scrolled = [...element.querySelectorAll(".scroll")].filter((box) => box.scrollLeft || box.scrollTop);
  const inUse = [focused, ...(isCollapsed ? [] : [anchorNode, focusNode]), ...scrolled];
  replaceAround([...inUse, ...element.querySelectorAll("details[open]")], element, next);
}

function replaceAround(inUse, parent, wanted) {
  const old = byIdentity([...parent.childNodes]);
  const next = [...byIdentity(wanted)].map(([identity, node]) => {
    const kept = old.get(identity);
    const keep = kept instanceof Text || (kept && !node.isConnected && inUse.some((each) => kept.contains(each)));
    return keep ? updated(inUse, kept, node) : node;
  });
  const staying = new Set(next);
  for (const node of old.values()) if (!staying.has(node)) node.remove();
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function updated(inUse, kept, node) {
  if (kept instanceof Text) {
    if (kept.data !== node.data) kept.data = node.data;
    return kept;
  }
  for (const name of new Set([...kept.getAttributeNames(), ...node.getAttributeNames()])) {
    if (USERS_ATTRIBUTES.includes(name) || kept.getAttribute(name) === node.getAttribute(name)) continue;
    if (node.hasAttribute(name)) kept.setAttribute(name, node.getAttribute(name));
    else kept.removeAttribute(name);
  }
  for (const name of HANDLERS) kept[name] = node[name];
  replaceAround(inUse, kept, [...node.childNodes]);
  return kept;
}

/** Siblings by their tag, their key or else their class, and their number among such. */
function byIdentity(siblings) {
  const seen = new Map();
  return new Map(
    siblings.map((node) => {
      const kind = `${node.nodeName} ${node.dataset?.key ?? node.className}`;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return [`${kind} ${seen.get(kind)}`, node];
    }),
  );
}

export function saveFile(name, blob) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

const present = (value) => value !== null && value !== undefined && value !== false;
const nodes = (children) => children.flat(Infinity).filter(present).map((child) => (child instanceof Node ? child : new Text(child)));
