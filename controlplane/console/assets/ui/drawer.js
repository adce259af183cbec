// A panel at the side that shows one thing whole. Escape closes it, and the focus goes back.
import { useLayoutEffect, useRef } from '../vendor/hooks.js';
import { visible } from '../lib/format.js';
import { html } from '../lib/html.js';
import { indent } from '../lib/json.js';
import { exact, isNull, unwrap } from '../lib/values.js';
import { Icon } from './icons.js';

export function Drawer({ title, onClose, children }) {
  const panel = useRef(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    const onKeyDown = (event) => event.key === 'Escape' && onClose();
    panel.current.focus({ preventScroll: true });
    addEventListener('keydown', onKeyDown);
    return () => {
      removeEventListener('keydown', onKeyDown);
      opener?.focus({ preventScroll: true });
    };
  }, []);
  return html`
    <aside class="drawer" ref=${panel} tabindex="-1" role="dialog" aria-label=${title}>
      <header>
        <h2>${title}</h2>
        <button class="quiet square" aria-label="Close" onClick=${onClose}><${Icon} name="close" /></button>
      </header>
      ${children}
    </aside>`;
}

/** Lists [name, Value, note], with each value exact and whole. */
export function Fields({ fields }) {
  const text = (value) => (['list', 'map'].includes(unwrap(value)[0]) ? indent(exact(value)) : exact(value));
  return html`
    <dl class="fields">
      ${fields.map(([name, value, note]) => html`
        <dt>${visible(name)}</dt>
        <dd>${isNull(value) ? html`<span class="faint">NULL</span>` : visible(text(value))}${note && html`<small>${note}</small>`}</dd>`)}
    </dl>`;
}
