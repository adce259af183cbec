// Waiting, and trying again.
import { Code } from './api.js';

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A jittered pause that grows with the failures in a row, to at most 4 s. */
export const backOff = (failures) => sleep(Math.min(250 * 2 ** failures, 4000) * (0.5 + Math.random() / 2));

/** Resolves once the tab is in view. */
export async function inView() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
  }
}

/**
 * Runs attempt until it returns, again after each lost connection, which onLost is told of. attempt is
 * given a function to call when it hears from the server. Any other error is thrown.
 */
export async function persist(signal, attempt, onLost) {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt(() => { failures = 0; });
    } catch (error) {
      if (signal.aborted || error.code !== Code.unavailable) throw error;
      onLost(error);
    }
    await backOff(failures);
  }
}
