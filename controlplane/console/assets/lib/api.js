// Calls the control API through the server's bridge, which answers in JSON lines.
import { Store } from './store.js';
import { credentials } from './token.js';

export const Code = { unknown: 2, notFound: 5, alreadyExists: 6, permissionDenied: 7, unavailable: 14, unauthenticated: 16 };

/** The server sends a line at least every 5 s, so this much silence is a dead connection. */
const silenceMs = 20_000;
/** How long lines are handled before the page gets a turn. */
const sliceMs = 12;

/** False from a failure to reach the server until it is next heard from. */
export const online = new Store(true);

export class ApiError extends Error {
  constructor({ code, message = 'the call failed', details }) {
    super(message.replace(/^\/scrub\.v1\.\S+/, 'this')); // A refusal begins with the RPC's name, which means nothing here.
    this.code = code;
    /** The place of a fault in a query's text, if that is the cause. */
    this.sql = details?.find((detail) => detail['@type'].endsWith('/scrub.v1.SqlError'));
  }
}

function lost() {
  online.set(false);
  return new ApiError({ code: Code.unavailable, message: 'the server cannot be reached' });
}

/** Gives the page a turn. Unlike a timer, a message is not slowed in a background tab. */
export function breathe() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

/** Yields the lines of an answer. */
async function* lines(method, request, token, signal) {
  const hangUp = new AbortController();
  const patiently = async (step) => {
    const timer = setTimeout(() => hangUp.abort(), silenceMs);
    try {
      return await step;
    } catch {
      signal?.throwIfAborted();
      throw lost();
    } finally {
      clearTimeout(timer);
    }
  };
  try {
    const response = await patiently(fetch(`api/${method}`, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) },
      body: JSON.stringify(request),
      signal: AbortSignal.any([hangUp.signal, ...(signal ? [signal] : [])]),
    }));
    if (response.status >= 502) throw lost(); // a proxy's answer
    if (!response.ok) throw new ApiError({ code: Code.unknown, message: (await patiently(response.text())).slice(0, 300) });
    online.set(true);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let partial = '';
    for (let chunk; !(chunk = await patiently(reader.read())).done;) {
      const pieces = chunk.value.split('\n');
      pieces[0] = partial + pieces[0];
      partial = pieces.pop();
      yield* pieces.filter(Boolean);
    }
  } finally {
    hangUp.abort();
  }
}

/** Yields a method's messages, and throws an ApiError unless the call ends well. */
export async function* stream(method, request, signal) {
  const { token } = credentials.value;
  let status;
  let sliceEnd = performance.now() + sliceMs;
  for await (const line of lines(method, request, token, signal)) {
    signal?.throwIfAborted();
    const frame = JSON.parse(line);
    if (frame.message) yield frame.message;
    status = frame.status;
    if (performance.now() > sliceEnd) {
      await breathe();
      sliceEnd = performance.now() + sliceMs;
    }
  }
  if (!status) throw lost();
  if (status.code === Code.unauthenticated && token === credentials.value.token) credentials.set({ token, refused: true });
  if (status.code) throw new ApiError(status);
}

/** Returns the answer of a unary method. */
export async function call(method, request = {}, signal = undefined) {
  let answer;
  for await (const message of stream(method, request, signal)) answer = message;
  return answer;
}
