// Ties calls to the life of a component.
import { useEffect, useMemo, useReducer, useRef, useState } from '../vendor/hooks.js';
import { inView, persist, sleep } from './retry.js';

/** Runs task(signal) when deps change, and aborts it when they change again or the component goes. */
export function useTask(task, deps) {
  useEffect(() => {
    const controller = new AbortController();
    task(controller.signal);
    return () => controller.abort();
  }, deps);
}

/** Returns a function that renders again, at most every 100 ms however often it is called. */
export function useRedraw() {
  const [, redraw] = useReducer((n) => n + 1, 0);
  const timer = useRef(0);
  useEffect(() => () => clearTimeout(timer.current), []);
  return () => {
    timer.current ||= setTimeout(() => {
      timer.current = 0;
      redraw();
    }, 100);
  };
}

/** Renders again every second while on is true. */
export function useTicker(on) {
  const [, redraw] = useReducer((n) => n + 1, 0);
  useEffect(() => {
    const timer = on && setInterval(redraw, 1000);
    return () => clearInterval(timer);
  }, [on]);
}

/** Loads something, and again at an interval if one is given. Returns {data, error, reload}. */
export function useResource(load, deps, everyMs = 0) {
  const [round, reload] = useReducer((n) => n + 1, 0);
  const [, redraw] = useReducer((n) => n + 1, 0);
  const state = useMemo(() => ({ data: undefined, error: null }), deps);
  useTask(async (signal) => {
    const show = (change) => signal.aborted || redraw(Object.assign(state, change));
    do {
      try {
        show({ data: await persist(signal, () => load(signal), (error) => show({ error })), error: null });
      } catch (error) {
        show({ error });
      }
      await sleep(everyMs);
      await inView();
    } while (everyMs && !signal.aborted);
  }, [state, round]);
  return { ...state, reload };
}

/** Wraps what a button does, so that it runs once at a time. Returns {run, busy, error, clear}. */
export function useAction(action) {
  const [state, setState] = useState({ busy: false, error: null });
  const running = useRef(false);
  const run = async (...args) => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true, error: null });
    let error = null;
    try {
      await action(...args);
    } catch (failure) {
      error = failure;
    }
    running.current = false;
    setState({ busy: false, error });
  };
  return { ...state, run, clear: () => state.error && setState({ busy: false, error: null }) };
}

/** Makes a form's onSubmit. */
export const submits = (handle) => (event) => {
  event.preventDefault();
  handle();
};
