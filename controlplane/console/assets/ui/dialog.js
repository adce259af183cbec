// A modal form. The browser keeps the focus inside it, and closes it on Escape.
import { useLayoutEffect, useRef } from '../vendor/hooks.js';
import { submits } from '../lib/hooks.js';
import { html } from '../lib/html.js';

export function Dialog({ title, confirm, danger = false, busy, onConfirm, onClose, children }) {
  const dialog = useRef(null);
  useLayoutEffect(() => { dialog.current.showModal(); }, []);
  return html`
    <dialog ref=${dialog} aria-label=${title} onClose=${onClose}>
      <form class="stack" onSubmit=${submits(onConfirm)}>
        <h2>${title}</h2>
        ${children}
        <div class="row end">
          <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
          <button class=${danger ? 'danger' : 'primary'} aria-busy=${busy}>${confirm}</button>
        </div>
      </form>
    </dialog>`;
}
