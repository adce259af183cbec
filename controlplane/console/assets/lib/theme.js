// Light or dark: the system's choice, until the reader makes another.
import { recall, remember } from './storage.js';
import { Store } from './store.js';

const system = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = () => (system.matches ? 'dark' : 'light');

export const theme = new Store('');

function apply(name) {
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

export function toggleTheme() {
  const next = theme.value === 'dark' ? 'light' : 'dark';
  remember('localStorage', 'theme', next === systemTheme() ? '' : next);
  apply(next);
}

const settle = () => apply(recall('localStorage', 'theme') || systemTheme());
system.addEventListener('change', settle);
settle();
