// A live tail of published events.
import { useLayoutEffect, useState } from '../vendor/hooks.js';
import { ApiError, Code, stream } from '../lib/api.js';
import { clock, count, sentence, visible, whole } from '../lib/format.js';
import { submits, useRedraw, useTask } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { indent, members } from '../lib/json.js';
import { persist } from '../lib/retry.js';
import { go, href } from '../lib/router.js';
import { Drawer } from '../ui/drawer.js';
import { Grid } from '../ui/grid.js';
import { Icon } from '../ui/icons.js';
import { Heading } from '../ui/shell.js';
import { Empty, ErrorNotice, Loading, Notice } from '../ui/states.js';

const maxEvents = 20_000;

/** An event's members are read only once it is on view. */
function member(event, name) {
  event.members ??= members(event.text);
  const text = event.members.get(name) ?? '';
  return text.startsWith('"') && name !== 'data' ? JSON.parse(text) : text;
}

function timeOf(event) {
  const text = member(event, 'time');
  return Number.isNaN(Date.parse(text)) ? text : clock(text, true);
}

const columns = [{ name: 'time', text: timeOf }, ...['key', 'service', 'host', 'data'].map((name) => ({ name, text: (event) => member(event, name) }))];

async function follow(tail, signal, changed) {
  const attempt = async (heard) => {
    for await (const { events = [], missed = 0, warnings = [] } of stream('TailEvents', { patterns: tail.patterns }, signal)) {
      for (const text of events) tail.events.push({ text });
      if (tail.events.length > maxEvents) tail.events.splice(0, tail.events.length - maxEvents * 0.9);
      for (const warning of warnings) tail.warnings.add(sentence(warning));
      Object.assign(tail, { state: 'live', missed: tail.missed + Number(missed), seen: tail.seen + events.length });
      heard();
      changed();
    }
    throw new ApiError({ code: Code.unavailable, message: 'the server ended the tail' });
  };
  try {
    await persist(signal, attempt, (error) => {
      if (tail.state === 'live') tail.warnings.add('Events published while the connection was lost are not here');
      Object.assign(tail, { state: 'reconnecting', cause: error.message });
      changed();
    });
  } catch (error) {
    Object.assign(tail, { state: 'stopped', error: signal.aborted ? null : error });
    changed();
  }
}

function Tail({ tail, onStop }) {
  const [opened, open] = useState(null);
  const { state, events, seen, missed, error } = tail;
  const gaps = [missed && `${count(missed, 'event')} came too fast to be shown`, ...tail.warnings].filter(Boolean);
  if (error && !seen) return html`<${ErrorNotice} error=${error} />`;
  return html`
    <section class="card results">
      <div class="status">
        <div class="row facts">
          <span role="status">
            ${state === 'live' && html`<span class="badge live"><i></i>Live</span>`}
            ${state === 'stopped' && html`<span class="badge">Stopped</span>`}
            ${state.endsWith('connecting') && html`<span class="badge warn" title=${tail.cause}><span class="spinner"></span>${sentence(state)}</span>`}
          </span>
          <span><b>${whole(seen)}</b> received${seen > events.length && `, the last ${whole(events.length)} kept`}</span>
        </div>
        ${state !== 'stopped' && html`<button onClick=${onStop}><${Icon} name="stop" />Stop</button>`}
      </div>
      <${ErrorNotice} error=${error} />
      ${gaps.length > 0 && html`<${Notice} title="Some events are missing" lines=${gaps} />`}
      ${seen > 0 && html`<${Grid} label="Events" columns=${columns} rows=${events} opened=${opened} onOpen=${open} follow />`}
      ${!seen && (state === 'stopped'
        ? html`<${Empty} icon="pulse" title="No event came">Nothing was published under these keys while the tail ran.<//>`
        : html`<${Loading}>${state === 'reconnecting' ? sentence(tail.cause) : 'Waiting for an event to be published…'}<//>`)}
      ${opened && html`<${Drawer} title=${member(opened, 'key')} onClose=${() => open(null)}><pre class="json">${visible(indent(opened.text))}</pre><//>`}
    </section>`;
}

export function EventsView({ route }) {
  const [keys, setKeys] = useState('');
  const [tail, setTail] = useState(null);
  const [stopped, stop] = useState(null);
  const redraw = useRedraw();
  useLayoutEffect(() => {
    const text = route.params.get('keys') ?? '';
    const patterns = text.split(/[\s,]+/).filter(Boolean);
    setKeys(text);
    setTail(route.intent === 'start' ? { patterns, state: 'connecting', events: [], seen: 0, missed: 0, warnings: new Set() } : null);
    route.intent = null;
  }, [route]);
  useTask((signal) => tail && tail !== stopped && follow(tail, signal, redraw), [tail, tail === stopped]);
  return html`
    <div class="page stack">
      <${Heading} title="Events" about="Watch events as they are published. In a key, * stands for one word and # for any number.">
        <form class="row" onSubmit=${submits(() => go(href('events', '', { keys }), 'start'))}>
          <input name="keys" aria-label="Key patterns" placeholder="All keys, or such as shop.order.*" autocomplete="off" autocapitalize="off"
            value=${keys} onInput=${(event) => setKeys(event.target.value)} />
          <button class="primary"><${Icon} name="play" />Tail</button>
        </form>
      <//>
      ${tail
        ? html`<${Tail} key=${tail} tail=${tail} onStop=${() => stop(tail)} />`
        : html`<${Empty} icon="pulse" title="Nothing is being tailed">Choose Tail to see events from now on. For earlier ones, <code>scrub cat</code> reads the archive.<//>`}
    </div>`;
}
