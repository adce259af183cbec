// What is known of one query, built from its updates.
import { millis } from './format.js';

/** The page keeps this many rows. Past it the oldest go, and are counted. */
export const maxRows = 250_000;

export class Results {
  query = null;
  progress = null;
  end = null;
  /** The rows of a query that streams them. */
  streamed = [];
  /** One for each window, in order, or the one total. The array is replaced when it changes. */
  answers = [];
  forgotten = 0;
  trimmed = false;
  /** The error that ended the watch, and the one that is only holding it up. */
  error = null;
  interruption = null;
  #endsAt = 0;

  get running() {
    return !this.end && this.query?.state === 'QUERY_STATE_RUNNING';
  }

  get millisLeft() {
    return this.#endsAt - performance.now();
  }

  get isEmpty() {
    return this.streamed.length === 0 && this.answers.every((answer) => answer.rows.length === 0);
  }

  allRows() {
    return this.streamed.concat(this.answers.flatMap((answer) => answer.rows));
  }

  /** Takes an Update, whose Result must be whole, or a step of a trace. */
  apply({ query, result, progress, trimmed, end }) {
    this.query = query ?? this.query;
    this.progress = progress ?? this.progress;
    this.end = end ?? this.end;
    this.trimmed ||= Boolean(trimmed);
    if (query || progress) this.#endsAt = performance.now() + millis((query ?? progress).timeLeft);
    if (result?.kind === 'RESULT_KIND_ROWS') this.#addRows(result.rows);
    else if (result) this.#addAnswer(result);
  }

  #addRows(rows) {
    for (const row of rows) this.streamed.push(row);
    if (this.streamed.length > maxRows) this.forgotten += this.streamed.splice(0, this.streamed.length - maxRows * 0.9).length;
  }

  #addAnswer({ kind, windowStart, windowEnd, rows, completeness }) {
    const [startMs, endMs] = [Date.parse(windowStart), Date.parse(windowEnd)];
    const answer = {
      start: windowStart, end: windowEnd, startMs, endMs, rows, completeness,
      provisional: kind === 'RESULT_KIND_RUNNING',
      complete: completeness?.complete === true,
      short: endMs - startMs < millis(this.query.window) - 1,
    };
    for (const row of rows) row.answer = answer;
    const kept = this.query.window ? this.answers.filter((old) => old.start !== answer.start && !old.provisional) : [];
    kept.splice(kept.findLastIndex((old) => old.startMs <= startMs) + 1, 0, answer);
    let excess = kept.reduce((sum, each) => sum + each.rows.length, 0) - maxRows;
    while (excess > 0 && kept.length > 1) {
      const { length } = kept.shift().rows;
      excess -= length;
      this.forgotten += length;
    }
    this.answers = kept;
  }
}
