// State that outlives a component.
import { useLayoutEffect, useState } from '../vendor/hooks.js';

export class Store {
  listeners = new Set();

  constructor(value) {
    this.value = value;
  }

  set(value) {
    if (value === this.value) return;
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }
}

/** Returns a store's value, and renders again when it changes. */
export function useStore(store) {
  const [, show] = useState(store.value);
  useLayoutEffect(() => {
    store.listeners.add(show);
    show(store.value);
    return () => store.listeners.delete(show);
  }, [store]);
  return store.value;
}
