// Changes a part of the page into a newer version of it. Nodes that stay keep their focus, scrolling and selection.

/**
 * @param {Node} old
 * @param {Node} next
 */
export function morph(old, next) {
  if (old instanceof Element && next instanceof Element) {
    // What somebody is reading in a dialog or choosing in a list must not change under their hands.
    if (old.matches("dialog[open], select:focus")) return;
    copyAttributes(old, next);
    // The log's lines are not the server's to render.
    if (old.id !== "log") morphChildren(old, next);
  } else if (old.nodeValue !== next.nodeValue) {
    old.nodeValue = next.nodeValue;
  }
}

/**
 * @param {Element} old
 * @param {Element} next
 */
function copyAttributes(old, next) {
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

/**
 * @param {Element} old
 * @param {Element} next
 */
function morphChildren(old, next) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const child of old.childNodes) {
    const alike = unused.get(key(child));
    if (alike) alike.push(child);
    else unused.set(key(child), [child]);
  }
  const pairs = [...next.childNodes].map((wanted) => ({ wanted, kept: unused.get(key(wanted))?.shift() }));
  for (const gone of [...unused.values()].flat()) gone.remove();

  let place = old.firstChild;
  for (const { wanted, kept } of pairs) {
    if (kept) morph(kept, wanted);
    if (kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? wanted, place);
  }
}

/**
 * A button that stays must keep its meaning, so that a click never lands on another action.
 *
 * @param {Node} node
 */
function key(node) {
  return node instanceof Element ? `${node.nodeName} ${node.id} ${node.getAttribute("commandfor")}` : node.nodeName;
}
