// What could come next at the editor's caret, from the live schemas.
import { columnsOf, findStream } from './catalog.js';
import { keywords, quoteStream, quoteText, tokenize } from './sqltext.js';

const maxChoices = 50;

/** Lists the streams that the text reads, each with its alias if it has one. */
function sources(tokens, catalog) {
  const words = tokens.filter((each) => each.text.trim() && each.kind !== 'comment' && each.text.toUpperCase() !== 'AS');
  return words.flatMap((each, i) => {
    const stream = /^(FROM|JOIN)$/i.test(each.text) && findStream(catalog, words[i + 1]?.text ?? '');
    return stream ? [{ stream, alias: words[i + 2]?.kind === 'word' ? words[i + 2].text : '' }] : [];
  });
}

/** The stream that a query reads first, if it names a known one. */
export const streamOf = (text, catalog) => sources(tokenize(text), catalog)[0]?.stream;

function names(read, text, catalog) {
  const columns = read.flatMap(({ stream, alias }) => {
    const named = [...stream.methods.keys()].filter((method) => text.includes(quoteText(method)));
    return columnsOf(stream, named.length ? named : undefined).flatMap((column) => {
      const choice = { text: column.path, note: column.type, doc: column.doc };
      return alias ? [{ ...choice, text: `${alias}.${column.path}` }, choice] : [choice];
    });
  });
  return [
    ...columns,
    ...keywords.map((word) => ({ text: word, note: 'keyword' })),
    ...catalog.functions.map((name) => ({ text: `${name}(`, note: 'function' })),
  ];
}

function knownValues(column, read, catalog) {
  const label = /^_labels\.(\w+)$/.exec(column)?.[1];
  if (label) return catalog.hosts.map(({ info }) => info.labels?.[label]).filter((value) => typeof value === 'string');
  if (column === '_host') return catalog.hosts.map(({ info }) => info.name ?? '');
  if (column === '_service') return [...catalog.services.keys()];
  return column === 'method' ? read.flatMap(({ stream }) => [...stream.methods.keys()]) : [];
}

/** Those that begin with what was typed come first, then those that hold it after a separator. */
function narrow(choices, typed) {
  const wanted = typed.toLowerCase().replace(/^'/, '');
  const rank = ({ text }) => {
    const lower = text.toLowerCase().replace(/^'/, '');
    if (lower.startsWith(wanted)) return 0;
    return [...'._/'].some((separator) => lower.includes(separator + wanted)) ? 1 : 2;
  };
  const distinct = [...new Map(choices.map((choice) => [choice.text, choice])).values()];
  if (distinct.some(({ text }) => text.toLowerCase() === typed.toLowerCase())) return [];
  return distinct.filter((choice) => rank(choice) < 2).sort((a, b) => rank(a) - rank(b)).slice(0, maxChoices);
}

/**
 * Returns {start, end, choices}, where a choice replaces that range of text. stream names the stream
 * of a bare condition. Unless eager, nothing is offered before a word is begun.
 */
export function complete(text, caret, catalog, { stream = '', eager = false } = {}) {
  const tokens = tokenize(text);
  const at = tokens.find((each) => each.start < caret && caret <= each.start + each.text.length);
  const begun = ['word', 'keyword', 'string'].includes(at?.kind);
  const [start, end] = begun ? [at.start, at.start + at.text.length] : [caret, caret];
  const before = text.slice(Math.max(0, start - 200), start);
  const known = stream ? [findStream(catalog, stream)] : catalog.streams;
  let read = sources(tokens, catalog);
  if (!read.length) read = known.filter(Boolean).map((each) => ({ stream: each, alias: '' }));

  let choices = [];
  if (at?.kind === 'string') {
    const column = /([\w.]+)\s*(?:=|<>|!=)\s*$/.exec(before)?.[1] ?? '';
    choices = knownValues(column, read, catalog).map((value) => ({ text: quoteText(value), note: '' }));
    // An open quote runs on over the rest of the query, which must not be replaced.
    return { start, end: caret + (text[caret] === "'" ? 1 : 0), choices: narrow(choices, text.slice(start, caret)) };
  }
  if (/\b(FROM|JOIN)\s+$/i.test(before)) choices = catalog.streams.map(({ name }) => ({ text: quoteStream(name), note: 'stream' }));
  else if (begun || (eager && at?.kind !== 'comment')) choices = names(read, text, catalog);
  return { start, end, choices: narrow(choices, text.slice(start, caret)) };
}
