// Saved queries, each as a form.
import { useLayoutEffect, useState } from '../vendor/hooks.js';
import { call } from '../lib/api.js';
import { useResults } from '../lib/follow.js';
import { dateTime } from '../lib/format.js';
import { submits, useAction, useResource } from '../lib/hooks.js';
import { classes, html } from '../lib/html.js';
import { go, href } from '../lib/router.js';
import { asParameters, exact } from '../lib/values.js';
import { Dialog } from '../ui/dialog.js';
import { Highlighted } from '../ui/editor.js';
import { Icon } from '../ui/icons.js';
import { filled, ParameterFields } from '../ui/parameters.js';
import { ResultsPanel } from '../ui/results.js';
import { Heading } from '../ui/shell.js';
import { Empty, ErrorNotice, Loaded, Notice } from '../ui/states.js';

/** The address's key for the query on view. The rest fill in the form, and no plain name has a dash. */
const resultsKey = 'results-of';

function DeleteDialog({ name, onDeleted, onClose }) {
  const remove = useAction(async () => onDeleted(await call('DeleteSavedQuery', { name })));
  return html`
    <${Dialog} title="Delete ${name}?" confirm="Delete" danger busy=${remove.busy} onConfirm=${remove.run} onClose=${onClose}>
      <p class="muted">It goes for everyone, and cannot be brought back.</p>
      <${ErrorNotice} error=${remove.error} />
    <//>`;
}

function SavedForm({ saved, params, onDeleted }) {
  const { name, sql = '', description, owner, error, parameters = [] } = saved;
  const [values, setValues] = useState(() => new Map(params));
  const [deleting, setDeleting] = useState(false);
  const results = useResults(params.get(resultsKey));
  useLayoutEffect(() => {
    if (results?.query) setValues(new Map(Object.entries(results.query.parameters ?? {}).map(([key, value]) => [key, exact(value)])));
  }, [results?.query?.id]);
  const run = useAction(async () => {
    const { query } = await call('RunSavedQuery', { name, parameters: asParameters(filled(parameters, values)) });
    go(href('saved', name, { [resultsKey]: query.id }));
  });
  return html`
    <form class="card stack padded" onSubmit=${submits(run.run)}>
      <div class="row spread top-aligned">
        <div><h2>${name}</h2>${description && html`<p class="muted">${description}</p>`}</div>
        <div class="row tight">
          ${!error && html`<a class="button quiet" href=${href('query', '', { sql, name, description })}>Edit</a>`}
          <button type="button" class="quiet" onClick=${() => setDeleting(true)}>Delete</button>
        </div>
      </div>
      ${error ? html`<${Notice} tone="bad" title="This query cannot be read" lines=${[error]} />` : html`
        <div class="row form">
          <${ParameterFields} parameters=${parameters} values=${values} onChange=${setValues} />
          <button class="primary" aria-busy=${run.busy}><${Icon} name="play" />Run</button>
        </div>
        <${ErrorNotice} error=${run.error} />
        <details>
          <summary>SQL, saved ${dateTime(saved.saved)} UTC${owner && ` by ${owner}`}</summary>
          <pre class="sql"><${Highlighted} text=${sql} /></pre>
        </details>`}
    </form>
    ${results && html`<${ResultsPanel} results=${results} />`}
    ${deleting && html`<${DeleteDialog} name=${name} onDeleted=${onDeleted} onClose=${() => setDeleting(false)} />`}`;
}

function Library({ queries, route, reload }) {
  const current = queries.find(({ name }) => name === route.name);
  if (!queries.length && !route.name) {
    return html`
      <${Empty} icon="bookmark" title="No query is saved yet">
        <a href=${href('query')}>Write one</a> with a <code>:parameter</code> for each value that changes, and choose Save. Anyone can then run it from a form.
      <//>`;
  }
  return html`
    <div class=${classes('split', route.name && 'chosen')}>
      <nav class="card picker" aria-label="Saved queries">
        ${queries.map(({ name, description }) => html`
          <a key=${name} href=${href('saved', name)} aria-current=${name === route.name ? 'page' : undefined}><b>${name}</b><span>${description}</span></a>`)}
      </nav>
      <div class="stack">
        ${current
          ? html`<${SavedForm} key=${current.name} saved=${current} params=${route.params} onDeleted=${() => { reload(); go(href('saved')); }} />`
          : html`<${Empty} icon="bookmark" title=${route.name ? 'No query is saved under that name' : 'Pick a query'}>Each one is a short form.<//>`}
      </div>
    </div>`;
}

export function SavedView({ route }) {
  const saved = useResource((signal) => call('ListSavedQueries', {}, signal), [], 15_000);
  return html`
    <div class="page">
      <${Heading} title="Saved queries" about="Questions that someone has already written. Fill in the blanks and run." />
      <${Loaded} resource=${saved}>${({ queries = [] }) => html`<${Library} queries=${queries} route=${route} reload=${saved.reload} />`}<//>
    </div>`;
}
