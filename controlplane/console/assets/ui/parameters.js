// A field for each of a query's parameters.
import { kindName, sentence } from '../lib/format.js';
import { html } from '../lib/html.js';

const examples = { KIND_INT: '42', KIND_FLOAT: '1.5', KIND_BOOL: 'true or false', KIND_TIME: '2026-11-26 10:30', KIND_DURATION: '250ms' };

/** values is a Map of what has been typed, by name. */
export function ParameterFields({ parameters, values, onChange }) {
  return parameters.map(({ name, kind }) => html`
    <label class="field" key=${name}>
      <span>${sentence(name.replaceAll('_', ' '))} <small>${kindName(kind)}</small></span>
      <input name=${name} required value=${values.get(name) ?? ''} placeholder=${examples[kind]} autocomplete="off" autocapitalize="off" spellcheck=${false}
        onInput=${(event) => onChange(new Map(values).set(name, event.target.value))} />
    </label>`);
}

/** Lists [name, text] for the parameters that have been filled in. */
export const filled = (parameters, values) => parameters.map(({ name }) => [name, values.get(name)]).filter(([, text]) => text);
