"use strict";
const byId = (id) => document.getElementById(id);

// Strings among the children become text, and never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function button(text, action) {
  const made = element("button", "", ...[text].flat());
  made.addEventListener("click", action);
  return made;
}

// Steps of the golden angle keep neighbouring types far apart, however many there are.
function coloured(node, label, types) {
  node.style.setProperty("--hue", (42 + 137.5 * types.indexOf(label)) % 360);
  return node;
}

// A span always names its type, so colour is never the only sign.
function entity(label, types, ...children) {
  return coloured(element("span", "entity", ...children, element("span", "type", label)), label, types);
}

// `pieces[i]` is the nodes of token i, and `gaps[i]` what follows it. Spans are [start, end, type], and apart.
function withSpans(pieces, gaps, spans, types) {
  const nodes = [];
  for (let i = 0; i < pieces.length; i++) {
    const span = spans.find(([start]) => start === i);
    if (!span) nodes.push(...pieces[i]);
    else {
      const inner = pieces.slice(i, span[1]).flatMap((piece, n) => (n ? [gaps[i + n - 1], ...piece] : piece));
      nodes.push(entity(span[2], types, ...inner));
      i = span[1] - 1;
    }
    nodes.push(gaps[i]);
  }
  return nodes;
}
