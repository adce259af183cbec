// The front page: the fleet's streams, services and hosts.
import { useState } from '../vendor/hooks.js';
import { firstStep, startSummary } from '../lib/drill.js';
import { count, dateTime } from '../lib/format.js';
import { useAction } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { href } from '../lib/router.js';
import { quoteText } from '../lib/sqltext.js';
import { Icon } from '../ui/icons.js';
import { Heading } from '../ui/shell.js';
import { Empty, ErrorNotice, Loaded } from '../ui/states.js';

const hostsAtFirst = 6;

function StreamCard({ stream, onWatch }) {
  return html`
    <li class="card stream">
      <button class="watch" disabled=${Boolean(stream.error)} onClick=${onWatch}>
        <span class="row spread"><code>${stream.name}</code><span class="go"><${Icon} name="play" />Watch</span></span>
        <span class="muted">${stream.error || stream.description}</span>
      </button>
      <footer>
        <span title=${stream.services.join(', ')}>${stream.services.join(', ')}</span>
        <a href=${href('streams', stream.name)} aria-label="Columns of ${stream.name}">Columns</a>
      </footer>
    </li>`;
}

function ServiceCard({ name, hosts, onWatch }) {
  const [shown, setShown] = useState(hostsAtFirst);
  const streams = [...new Set(hosts.flatMap((host) => host.streams ?? []))].sort();
  return html`
    <li class="card service">
      <header class="row spread"><h3>${name}</h3><span class="muted">${count(hosts.length, 'host')}</span></header>
      <ul>
        ${hosts.slice(0, shown).map(({ info, attached }) => html`
          <li key=${info.incarnation} title="Attached ${dateTime(attached)} UTC, SDK ${info.version ?? 'unknown'}">
            <code>${info.name}</code>
            <span class="row tight">${Object.entries(info.labels ?? {}).map(([key, value]) => html`<span class="tag">${key} <b>${value}</b></span>`)}</span>
          </li>`)}
        ${hosts.length > shown && html`<li><button class="quiet" onClick=${() => setShown(shown + 200)}>Show more</button></li>`}
      </ul>
      <footer class="chips">
        ${streams.map((stream) => html`<button title="Watch ${stream} on ${name}" onClick=${() => onWatch(stream)}>${stream}</button>`)}
      </footer>
    </li>`;
}

function Fleet({ catalog, filter }) {
  const watch = useAction(startSummary);
  const matches = (...texts) => texts.some((text) => text?.toLowerCase().includes(filter.trim().toLowerCase()));
  const streams = catalog.streams.filter((stream) => matches(stream.name, ...stream.services));
  const services = [...catalog.services]
    .map(([name, hosts]) => [name, hosts.filter(({ info }) => matches(name, info.name, ...Object.values(info.labels ?? {})))])
    .filter(([, hosts]) => hosts.length);
  if (filter && !streams.length && !services.length) return html`<${Empty} icon="search" title="Nothing matches">No stream, service, host or label has that in its name.<//>`;
  return html`
    <${ErrorNotice} error=${watch.error} />
    ${streams.length > 0 && html`
      <h2 class="section">Streams</h2>
      <ul class="cards">${streams.map((stream) => html`<${StreamCard} key=${stream.name} stream=${stream} onWatch=${() => watch.run(firstStep(stream.name))} />`)}</ul>`}
    ${services.length > 0 && html`
      <h2 class="section">Services</h2>
      <ul class="cards">
        ${services.map(([name, hosts]) => html`
          <${ServiceCard} key=${name} name=${name} hosts=${hosts} onWatch=${(stream) => watch.run(firstStep(stream, [`_service = ${quoteText(name)}`]))} />`)}
      </ul>`}
    ${!catalog.hosts.length && html`
      <${Empty} icon="grid" title="No service is attached">
        A service shows up here once it calls <code>hostsdk.Start</code>. To look around a sample shop, run <code>scrub dev --demo</code>.
      <//>`}`;
}

export function ExploreView({ catalog }) {
  const [filter, setFilter] = useState('');
  return html`
    <div class="page">
      <${Heading} title="Explore" about="Pick a stream to watch it live. Services do no work for this until you ask.">
        <input type="search" aria-label="Filter" placeholder="Filter streams, services, hosts" value=${filter} onInput=${(event) => setFilter(event.target.value)} />
      <//>
      <${Loaded} resource=${catalog}>${(data) => html`<${Fleet} catalog=${data} filter=${filter} />`}<//>
    </div>`;
}
