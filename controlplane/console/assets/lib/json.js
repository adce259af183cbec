// Lays out JSON by its tokens, since parsing it would round 64-bit integers.
const tokens = /"(?:[^"\\]+|\\.)*"|[{}[\],:]|[^\s"{}[\],:]+/g;
const step = (token) => ({ '{': 1, '[': 1, '}': -1, ']': -1 })[token.length === 1 ? token : ''] ?? 0;

export function indent(text) {
  let depth = 0;
  let previous = '';
  let out = '';
  for (const [token] of text.matchAll(tokens)) {
    depth += Math.min(step(token), 0);
    const breaks = previous === ',' || (step(previous) > 0) !== (step(token) < 0);
    out += (breaks ? `\n${'  '.repeat(Math.min(depth, 20))}` : '') + (token === ':' ? ': ' : token);
    depth += Math.max(step(token), 0);
    previous = token;
  }
  return out;
}

/** Returns the text of each member of an object, by key. */
export function members(text) {
  const found = new Map();
  let depth = 0;
  let key = null;
  let start = 0;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (depth === 1 && key !== null && (token === ',' || token === '}')) {
      found.set(key, text.slice(start, index).trim());
      key = null;
    } else if (depth === 1 && token === ':') {
      start = index + 1;
    } else if (depth === 1 && key === null && token[0] === '"') {
      key = JSON.parse(token);
    }
    depth += step(token);
  }
  return found;
}
