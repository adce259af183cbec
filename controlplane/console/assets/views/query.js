// The editor, and the results of the query that the address names.
import { useLayoutEffect, useMemo, useRef, useState } from '../vendor/hooks.js';
import { call } from '../lib/api.js';
import { streamOf } from '../lib/complete.js';
import { stepOf } from '../lib/drill.js';
import { useResults } from '../lib/follow.js';
import { submits, useAction, useTask } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { sleep } from '../lib/retry.js';
import { go, href } from '../lib/router.js';
import { isExplain } from '../lib/sqltext.js';
import { recall, remember } from '../lib/storage.js';
import { asParameters, exact } from '../lib/values.js';
import { Editor, insertText } from '../ui/editor.js';
import { Icon } from '../ui/icons.js';
import { filled, ParameterFields } from '../ui/parameters.js';
import { ResultsPanel } from '../ui/results.js';
import { SaveDialog } from '../ui/save.js';
import { SchemaList } from '../ui/schema.js';
import { Empty, ErrorNotice } from '../ui/states.js';

const typingPauseMs = 450;
const runKey = /Mac|iP/.test(navigator.platform) ? '⌘ ↵' : 'Ctrl ↵';

/** Has the server check sql when typing pauses. Returns its parameters, and its error if it has one. */
function useCheck(sql, catalog) {
  const [checked, setChecked] = useState({ sql: '' });
  useTask(async (signal) => {
    await sleep(typingPauseMs);
    try {
      const { error, parameters = [] } = sql.trim() ? await call('CheckQuery', { sql }, signal) : {};
      if (!signal.aborted) setChecked({ sql, error, parameters });
    } catch {
      // Running the query shows whatever is wrong with the server.
    }
  }, [sql, catalog]);
  return { parameters: checked.parameters ?? [], error: checked.sql === sql ? checked.error : null };
}

/** The editor's text and values: the query's on view, or the address's, or else what was last typed. */
function useDraft(route, query) {
  const [sql, setSQL] = useState('');
  const [values, setValues] = useState(new Map());
  useLayoutEffect(() => {
    if (!route.name) setSQL(route.params.get('sql') ?? recall('sessionStorage', 'draft'));
  }, [route]);
  useLayoutEffect(() => {
    if (!query?.id) return;
    setSQL(query.sql);
    setValues(new Map(Object.entries(query.parameters ?? {}).map(([name, value]) => [name, exact(value)])));
  }, [query?.id]);
  const type = (text) => {
    setSQL(text);
    remember('sessionStorage', 'draft', text);
  };
  return { sql, values, type, setValues };
}

export function QueryView({ route, catalog }) {
  const [explained, explain] = useState(null);
  const results = useResults(route.name, explained?.route === route ? explained.request : null);
  const { sql, values, type, setValues } = useDraft(route, results?.query);
  const { parameters, error } = useCheck(sql, catalog.data);
  const [saving, setSaving] = useState(false);
  const area = useRef(null);
  const current = useMemo(() => catalog.data && streamOf(sql, catalog.data)?.name, [sql, catalog.data]);
  const run = useAction(async () => {
    if (!sql.trim()) return;
    // The form may be a few keystrokes behind the text, and a value that the text does not use is refused.
    const { parameters: used = [] } = values.size ? await call('CheckQuery', { sql }) : {};
    const request = { sql, parameters: asParameters(filled(used, values)) };
    const savedAs = { name: route.params.get('name'), description: route.params.get('description') };
    if (isExplain(sql)) explain({ route, request });
    else go(href('query', (await call('CreateQuery', request)).query.id, savedAs));
  });
  useLayoutEffect(() => { run.clear(); }, [sql, values]);
  useLayoutEffect(() => { if (!route.name) area.current.focus(); }, []);
  // A query that has run is not blamed for what the fleet has become since.
  const fault = run.error?.sql ?? (sql === results?.query?.sql ? null : error);
  return html`
    <div class="workbench">
      <${SchemaList} catalog=${catalog} current=${current} onInsert=${(path) => insertText(area.current, path)} />
      <div class="stack">
        <h1 class="unseen">Query</h1>
        <form class="card composer" onSubmit=${submits(run.run)}>
          <${Editor} label="SQL" area=${area} value=${sql} onInput=${type} onRun=${run.run} error=${fault} catalog=${catalog.data}
            placeholder="SELECT method, count(*) FROM grpc.server GROUP BY method WINDOW 5s" />
          <div class="row bar">
            <${ParameterFields} parameters=${parameters} values=${values} onChange=${setValues} />
            ${!parameters.length && html`<small class="tip wide-only">Ctrl-Space lists names. Write :name for a value to fill in.</small>`}
            <div class="row actions">
              <button type="button" disabled=${!sql.trim()} onClick=${() => setSaving(true)}><${Icon} name="bookmark" />Save</button>
              <button class="primary" disabled=${!sql.trim()} aria-busy=${run.busy}><${Icon} name="play" />Run<kbd>${runKey}</kbd></button>
            </div>
          </div>
        </form>
        ${!run.error?.sql && html`<${ErrorNotice} error=${run.error} />`}
        ${results
          ? html`<${ResultsPanel} results=${results} step=${results.query && stepOf(route.params, results.query)} catalog=${catalog.data} />`
          : html`<${Empty} icon="code" title="Ask the running services">
              A query sees what happens from the moment that you run it, for two minutes unless it says <code>FOR 15m</code>.${' '}
              Add <code>WINDOW 5s</code> for a chart, or <a href="#/">start from a stream</a>.
            <//>`}
      </div>
      ${saving && html`<${SaveDialog} sql=${sql} initial=${route.params} onClose=${() => setSaving(false)} />`}
    </div>`;
}
