// Brings a part of the page up to date in place. What has not changed is not touched, so scroll
// positions, focus, ticked boxes and selected text all stay. Elements with data-keep are left alone.

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

const kind = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""}`;

function morphChildren(old, fresh) {
  const unused = Map.groupBy(old.childNodes, kind);
  const pairs = [...fresh.childNodes].map((node) => [unused.get(kind(node))?.shift(), node]);
  for (const node of [...unused.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    // Moving an element loses its scroll position, so text is moved around the elements instead.
    while (match?.nodeType === Node.ELEMENT_NODE && next !== match && next.nodeType === Node.TEXT_NODE) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? node, next);
    if (match) morph(match, node);
  }
}
