// Asks for the name to save a query under.
import { useState } from '../vendor/hooks.js';
import { call, Code } from '../lib/api.js';
import { useAction } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { go, href } from '../lib/router.js';
import { Dialog } from './dialog.js';
import { ErrorNotice, Notice } from './states.js';

export function SaveDialog({ sql, initial, onClose }) {
  const [name, setName] = useState(initial.get('name') ?? '');
  const [description, setDescription] = useState(initial.get('description') ?? '');
  const save = useAction(async (replace) => {
    const { query } = await call('SaveQuery', { name: name.trim(), sql, description, replace });
    go(href('saved', query.name));
  });
  const taken = save.error?.code === Code.alreadyExists;
  return html`
    <${Dialog} title="Save this query" confirm=${taken ? 'Replace it' : 'Save'} danger=${taken} busy=${save.busy}
      onConfirm=${() => save.run(taken)} onClose=${onClose}>
      <p class="muted">Anyone can then run it from a form, with a field for each <code>:parameter</code>.</p>
      <label class="field"><span>Name</span>
        <input name="name" required placeholder="order-lookup" autocomplete="off" autocapitalize="off" value=${name}
          onInput=${(event) => { setName(event.target.value); save.clear(); }} />
      </label>
      <label class="field"><span>What it is for <small>optional</small></span>
        <input name="description" autocomplete="off" value=${description} onInput=${(event) => setDescription(event.target.value)} />
      </label>
      ${taken ? html`<${Notice} title="A query is already saved as ${name}" />` : html`<${ErrorNotice} error=${save.error} />`}
    <//>`;
}
