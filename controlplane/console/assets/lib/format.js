// Numbers, times and words for people. Times are in UTC, as they are in the CLI.

/** Groups the digits of a whole number, which may be a string of any length. */
export const whole = (n) => BigInt(n ?? 0).toLocaleString('en-US');

export const count = (n, noun) => `${whole(n)} ${noun}${String(n) === '1' ? '' : 's'}`;

/** Keeps some significant digits, and all of the whole part. */
export function rounded(x, digits = 6) {
  const size = Math.abs(x);
  if (!Number.isFinite(x)) return String(x);
  if (size >= 1e21 || (size < 1e-6 && size > 0)) return x.toExponential(digits - 1);
  return x.toLocaleString('en-US', size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

/** Reads a protobuf duration, such as "1.5s", as milliseconds. */
export const millis = (duration) => (duration ? parseFloat(duration) * 1000 : 0);

/** A measured length of time, in the unit that suits it. */
export function elapsed(ms) {
  const size = Math.abs(ms);
  if (size >= 1000) return `${rounded(ms / 1000, 4)} s`;
  return size >= 1 || size === 0 ? `${rounded(ms, 3)} ms` : `${rounded(ms * 1000, 3)} µs`;
}

/** A length of time to the second, in its two largest units. */
export function span(ms) {
  const s = Math.max(0, Math.ceil(ms / 1000));
  if (s >= 3600) return `${Math.floor(s / 3600)}h ${Math.floor((s % 3600) / 60)}m`;
  return s >= 60 ? `${Math.floor(s / 60)}m ${s % 60}s` : `${s}s`;
}

export const clock = (time, withMillis = false) => new Date(time).toISOString().slice(11, withMillis ? 23 : 19);

export const dateTime = (time) => new Date(time).toISOString().slice(0, 19).replace('T', ' ');

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** "QUERY_STATE_LIMIT_REACHED" becomes "Limit reached". A query that ran its time has finished. */
export function stateName(state = '') {
  return state === 'QUERY_STATE_EXPIRED' ? 'Finished' : sentence(state.replace('QUERY_STATE_', '').replaceAll('_', ' ').toLowerCase());
}

export const kindName = (kind) => (kind === 'KIND_STRING' ? 'text' : (kind ?? '').replace('KIND_', '').toLowerCase());

/** Spells out the characters that would be unseen, or would reorder the text around them. */
export function visible(text) {
  return text.replace(/[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
