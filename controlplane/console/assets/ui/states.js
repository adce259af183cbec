// How every view says that it is loading, is empty or has failed.
import { Code } from '../lib/api.js';
import { sentence } from '../lib/format.js';
import { html } from '../lib/html.js';
import { Icon } from './icons.js';

export function Loading({ children = 'Loading…' }) {
  return html`<div class="state loading" role="status"><span class="spinner"></span><p>${children}</p></div>`;
}

export function Empty({ icon, title, children }) {
  return html`<div class="state"><${Icon} name=${icon} /><h2>${title}</h2><p>${children}</p></div>`;
}

/** tone is 'bad' or 'warn'. lines go under the title. */
export function Notice({ tone = 'warn', title, lines = [] }) {
  return html`
    <div class="notice ${tone}" role=${tone === 'bad' ? 'alert' : 'status'}>
      <${Icon} name="alert" />
      <div><strong>${title}</strong>${lines.filter(Boolean).map((line) => html`<p>${line}</p>`)}</div>
    </div>`;
}

export function ErrorNotice({ error }) {
  return error && html`<${Notice} tone="bad" title=${error.sql?.message ?? sentence(error.message)} lines=${[error.sql?.suggestion]} />`;
}

const failures = new Map([[Code.notFound, 'Not found'], [Code.permissionDenied, 'Your token does not allow this'], [Code.unavailable, 'Waiting for the server']]);

export function Failed({ error, retry }) {
  const retriesItself = error.code === Code.unavailable;
  return html`
    <div class="state failed" role="alert">
      <${Icon} name=${error.code === Code.permissionDenied ? 'lock' : 'alert'} />
      <h2>${failures.get(error.code) ?? 'That did not work'}</h2>
      <p>${sentence(error.message)}.${retriesItself && ' This page tries again by itself.'}</p>
      ${retry && !retriesItself && html`<button onClick=${retry}>Try again</button>`}
    </div>`;
}

/** Shows children(data) once a resource has any. If it cannot be refreshed, that is said above. */
export function Loaded({ resource: { data, error, reload }, children }) {
  if (data === undefined) return error ? html`<${Failed} error=${error} retry=${reload} />` : html`<${Loading} />`;
  return html`${error && html`<${Notice} title="This may be out of date" lines=${[sentence(error.message)]} />`}${children(data)}`;
}

/** What a Completeness lacks: its reasons, and the first few hosts. */
export function shortfall({ reasons = [], missing = [], hostsMissing = 0 } = {}) {
  const named = missing.slice(0, 5).map(({ service, name, reason }) => `${service}/${name}: ${reason}`);
  return [...reasons.map(sentence), ...named, hostsMissing > named.length && `and ${hostsMissing - named.length} more hosts`];
}
