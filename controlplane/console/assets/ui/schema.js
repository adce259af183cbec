// The streams and their columns, beside the editor.
import { columnsOf } from '../lib/catalog.js';
import { html } from '../lib/html.js';
import { Loaded } from './states.js';

/** current is the stream to show open. */
export function SchemaList({ catalog, current, onInsert }) {
  return html`
    <aside class="schema" aria-label="Columns">
      <h2>Streams</h2>
      <${Loaded} resource=${catalog}>${({ streams }) => (streams.length ? streams.map((stream) => html`
        <details key=${stream.name} open=${stream.name === current}>
          <summary>${stream.name}</summary>
          ${columnsOf(stream).filter(({ kind }) => kind !== 'KIND_STRUCT').map(({ path, type, doc }) => html`
            <button title=${doc || path} onClick=${() => onInsert(path)}><code>${path}</code><span>${type}</span></button>`)}
        </details>`) : html`<p class="muted">No host is attached.</p>`)}
      <//>
    </aside>`;
}
