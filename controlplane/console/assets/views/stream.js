// One stream's columns, with their types and descriptions.
import { findStream } from '../lib/catalog.js';
import { firstStep, startRows, startSummary } from '../lib/drill.js';
import { count } from '../lib/format.js';
import { useAction } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { Icon } from '../ui/icons.js';
import { Heading } from '../ui/shell.js';
import { Empty, ErrorNotice, Loaded, Notice } from '../ui/states.js';

function Columns({ columns }) {
  return html`
    <table class="list columns">
      <thead><tr><th>Column</th><th>Type</th><th>Description</th></tr></thead>
      <tbody>
        ${columns.map(({ path, type, doc, secret }) => html`
          <tr>
            <td><code>${path}</code></td><td class="muted">${type}</td>
            <td>${secret ? html`<span class="muted"><${Icon} name="lock" /> A secret. It never leaves its host.</span>` : doc}</td>
          </tr>`)}
      </tbody>
    </table>`;
}

function Stream({ stream }) {
  const watch = useAction((start) => start(firstStep(stream.name)));
  return html`
    <${Heading} title=${stream.name} about="${stream.description}, on ${count(stream.hosts, 'host')} of ${stream.services.join(', ')}.">
      ${!stream.error && html`
        <button onClick=${() => watch.run(startRows)}>See events</button>
        <button class="primary" onClick=${() => watch.run(startSummary)}><${Icon} name="play" />Watch</button>`}
    <//>
    <${ErrorNotice} error=${watch.error} />
    ${stream.error && html`<${Notice} tone="bad" title="This stream cannot be queried" lines=${[stream.error]} />`}
    ${stream.columns.length > 0 && html`<div class="card"><${Columns} columns=${stream.columns} /></div>`}
    ${stream.methods.size > 0 && html`
      <h2 class="section">On one method only</h2>
      <div class="card">
        ${[...stream.methods].map(([method, columns]) => html`<details key=${method}><summary><code>${method}</code></summary><${Columns} columns=${columns} /></details>`)}
      </div>`}
    <h2 class="section">On every stream</h2>
    <div class="card"><${Columns} columns=${stream.common} /></div>`;
}

export function StreamView({ route, catalog }) {
  const show = (stream) => (stream
    ? html`<${Stream} stream=${stream} />`
    : html`<${Empty} icon="search" title="No attached host has this stream"><a href="#/">See the streams that there are</a><//>`);
  return html`<div class="page"><${Loaded} resource=${catalog}>${(data) => show(findStream(data, route.name))}<//></div>`;
}
