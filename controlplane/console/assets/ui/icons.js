// Line icons on a 16-unit grid.
import { html } from '../lib/html.js';

const circle = 'M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8z';
const paths = {
  alert: 'M8 2.2 1.7 13.3h12.6zM8 6.5v3M8 11.4v.1',
  bookmark: 'M4 2.3h8v11.4l-4-3-4 3z',
  check: 'm3 8.5 3.2 3.2L13 4.8',
  clock: `${circle}M8 4.6V8l2.3 1.5`,
  close: 'm3.5 3.5 9 9m0-9-9 9',
  code: 'm2.5 4 4 4-4 4M8.5 12.5h5',
  download: 'M8 2v8M4.7 7 8 10.3 11.3 7M2.5 13.5h11',
  grid: 'M2.5 2.5h4.3v4.3H2.5zM9.2 2.5h4.3v4.3H9.2zM2.5 9.2h4.3v4.3H2.5zM9.2 9.2h4.3v4.3H9.2z',
  left: 'M10 3.5 5.5 8l4.5 4.5',
  link: 'm6.5 9.5 3-3M7.3 4.3l1-1a3.1 3.1 0 0 1 4.4 4.4l-1 1M8.7 11.7l-1 1a3.1 3.1 0 0 1-4.4-4.4l1-1',
  lock: 'M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2',
  moon: 'M13.5 9.6A5.8 5.8 0 1 1 6.4 2.5a4.7 4.7 0 0 0 7.1 7.1z',
  play: 'M4.5 2.8v10.4L13 8z',
  pulse: 'M1.5 8.3h3l2-5.3 3 10 2-4.7h3',
  right: 'M6 3.5 10.5 8 6 12.5',
  search: 'M7 2.2a4.8 4.8 0 1 0 0 9.6 4.8 4.8 0 0 0 0-9.6zm3.5 8.3 3.3 3.3',
  stop: 'M4 4h8v8H4z',
  sun: 'M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM8 1.3v1.2m0 11v1.2M1.3 8h1.2m11 0h1.2M3.3 3.3l.8.8m7.8 7.8.8.8m0-9.4-.8.8m-7.8 7.8-.8.8',
  trace: 'M2 3.5h9M4.5 8H10M7.5 12.5H14',
};

export function Icon({ name }) {
  return html`<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d=${paths[name]} /></svg>`;
}
