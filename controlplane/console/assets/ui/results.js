// A query's results: its status, its chart, and its table or else its funnel.
import { useEffect, useMemo, useState } from '../vendor/hooks.js';
import { downloadCSV } from '../lib/csv.js';
import { keep } from '../lib/drill.js';
import { count } from '../lib/format.js';
import { useAction } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { href } from '../lib/router.js';
import { measuresOf } from '../lib/series.js';
import { Chart } from './chart.js';
import { gridColumns, windowText } from './columns.js';
import { Funnel } from './funnel.js';
import { Grid } from './grid.js';
import { Icon } from './icons.js';
import { RowDrawer } from './row.js';
import { Empty, Failed, Loading, Notice, shortfall } from './states.js';
import { StatusBar } from './status.js';

/** How long an empty query is given before the funnel takes the place of the spinner. */
const graceMs = 3000;

function CopyLink({ id, step }) {
  const [copied, setCopied] = useState(false);
  const copy = async () => {
    const link = new URL(href('query', id, { step: step && JSON.stringify(step) }), location.href).href;
    keep(id);
    try {
      await navigator.clipboard.writeText(link);
      setCopied(true);
      setTimeout(() => setCopied(false), 2000);
    } catch {
      prompt('Copy this link', link); // Browsers keep the clipboard from pages without TLS.
    }
  };
  return html`<button onClick=${copy} aria-live="polite"><${Icon} name=${copied ? 'check' : 'link'} /><span class="label">${copied ? 'Copied' : 'Copy link'}</span></button>`;
}

function Nothing({ results }) {
  const { query, end } = results;
  const [patient, setPatient] = useState(true);
  useEffect(() => {
    const timer = setTimeout(() => setPatient(false), graceMs);
    return () => clearTimeout(timer);
  }, []);
  if (query.into && query.shape === 'RESULT_SHAPE_ROWS') {
    return html`<${Empty} icon="pulse" title="The rows go to ${query.into}">${end ? `${count(end.stored ?? 0, 'row')} went there.` : 'They are not shown here.'}<//>`;
  }
  const windowOpen = query.window && !results.answers.length && results.progress?.events?.passed;
  if (!end && (patient || windowOpen)) return html`<${Loading}>${query.window ? 'Waiting for the first window to close…' : 'Waiting for events…'}<//>`;
  return html`<${Funnel} results=${results} />`;
}

/** chosen is a window's start, 'all', or '' for the latest. */
function WindowPicker({ query, answers, answer, chosen, onChoose }) {
  const at = answers.indexOf(answer);
  const move = (label, icon, to) => html`
    <button class="quiet square" aria-label=${label} disabled=${!to} onClick=${() => onChoose(to.start)}><${Icon} name=${icon} /></button>`;
  return html`
    <div class="row">
      ${answer && html`
        <div class="row tight">
          ${move('Earlier window', 'left', answers[at - 1])}<span class="when">${windowText(query, answer)}</span>${move('Later window', 'right', answers[at + 1])}
        </div>`}
      <div class="segments" role="group" aria-label="Windows to list">
        <button aria-pressed=${!chosen} onClick=${() => onChoose('')}>Latest</button>
        <button aria-pressed=${chosen === 'all'} onClick=${() => onChoose('all')}>All windows</button>
      </div>
    </div>`;
}

function Rows({ results, step, catalog }) {
  const { query, answers, streamed, end } = results;
  const [chosen, choose] = useState('');
  const [opened, open] = useState(null);
  const all = chosen === 'all';
  // The stub of a window with which a query ends says little, so the last whole one is shown.
  const latest = (end && answers.findLast((each) => !each.short && each.rows.length)) || answers.at(-1);
  const answer = all ? null : (answers.find((each) => each.start === chosen) ?? latest);
  const rows = useMemo(() => (all ? results.allRows() : (answer?.rows ?? streamed)), [all, answer, answers]);
  const lacking = (each) => each && !each.complete && !each.provisional;
  return html`
    ${query.window && measuresOf(query).length > 0 && html`
      <${Chart} query=${query} answers=${answers} chosen=${all ? '' : chosen} onChoose=${(each) => choose(each?.start ?? '')} />`}
    <div class="row spread caption">
      <div class="row">
        <span><b>${count(rows.length, 'row')}</b>${answer?.provisional && ' so far'}${step && rows.length > 0 && ' · open one to look closer'}</span>
        ${lacking(answer) && html`<span class="badge warn">Incomplete</span>`}
      </div>
      ${query.window && html`<${WindowPicker} query=${query} answers=${answers} answer=${answer} chosen=${chosen} onChoose=${choose} />`}
    </div>
    <${Grid} label="Results" columns=${gridColumns(query, all)} rows=${rows} opened=${opened} onOpen=${open}
      follow=${results.running && !answer} flagged=${(row) => all && lacking(row.answer)} />
    ${query.window && lacking(answer) && html`<${Notice} title="This window is incomplete" lines=${shortfall(answer.completeness)} />`}
    ${opened && html`<${RowDrawer} query=${query} row=${opened} step=${step} catalog=${catalog} onClose=${() => open(null)} />`}`;
}

export function ResultsPanel({ results, step = null, catalog }) {
  const { query } = results;
  const download = useAction(() => downloadCSV(query, results.allRows()));
  const failure = results.error ?? results.interruption;
  if (!query) return html`<div class="card">${failure ? html`<${Failed} error=${failure} />` : html`<${Loading} />`}</div>`;
  return html`
    <section class="card results" key=${query.id} aria-label="Results">
      <${StatusBar} results=${results}>
        ${query.id && html`<${CopyLink} id=${query.id} step=${step} />`}
        <button disabled=${results.isEmpty} aria-busy=${download.busy} onClick=${download.run}><${Icon} name="download" /><span class="label">CSV</span></button>
      <//>
      ${results.isEmpty ? !results.error && html`<${Nothing} results=${results} />` : html`<${Rows} results=${results} step=${step} catalog=${catalog} />`}
    </section>`;
}
