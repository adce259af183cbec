// Follows a query to its end, through lost connections.
import { useMemo } from '../vendor/hooks.js';
import { ApiError, Code, stream } from './api.js';
import { useRedraw, useTask } from './hooks.js';
import { Results } from './results.js';
import { inView, persist } from './retry.js';

/** Yields each update with its Result whole. The parts of one that is cut off come again on resuming. */
async function* wholeUpdates(method, request, signal) {
  let rows = [];
  for await (const { update } of stream(method, request, signal)) {
    if (update.result) {
      for (const row of update.result.rows ?? []) rows.push(row);
      if (update.result.more) continue;
      [update.result.rows, rows] = [rows, []];
    }
    yield update;
  }
}

// A browser gives all the tabs of one server six connections, so a tab that is out of view lets go of its own.
async function whileInView(signal, work) {
  await inView();
  const hidden = new AbortController();
  const onChange = () => document.hidden && hidden.abort();
  document.addEventListener('visibilitychange', onChange);
  try {
    await work(AbortSignal.any([signal, hidden.signal]));
  } catch (error) {
    if (!hidden.signal.aborted) throw error;
  } finally {
    document.removeEventListener('visibilitychange', onChange);
  }
}

async function watch(id, results, signal, changed) {
  let cursor = '';
  const read = async (reading, heard) => {
    for await (const update of wholeUpdates('WatchResults', { id, cursor }, reading)) {
      cursor = update.cursor ?? cursor;
      results.apply(update);
      results.interruption = null;
      heard();
      changed();
    }
    if (!results.end) throw new ApiError({ code: Code.unavailable, message: 'the server ended the stream early' });
  };
  while (!results.end && !signal.aborted) {
    await persist(signal, (heard) => whileInView(signal, (reading) => read(reading, heard)), (error) => {
      results.interruption = error;
      changed();
    });
  }
}

/** Returns the Results of the query with an id, or of a RunQuery request for EXPLAIN, or else null. */
export function useResults(id, explain = null) {
  const redraw = useRedraw();
  const results = useMemo(() => (id || explain ? new Results() : null), [id, explain]);
  useTask(async (signal) => {
    try {
      if (explain) for await (const update of wholeUpdates('RunQuery', explain, signal)) results.apply(update);
      else if (id) await watch(id, results, signal, redraw);
    } catch (error) {
      results.error = error;
    }
    redraw();
  }, [results]);
  return results;
}
