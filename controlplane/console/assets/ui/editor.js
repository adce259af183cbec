// A text area for SQL, over a coloured copy of its text. It completes names and marks an error in place.
import { useLayoutEffect, useRef, useState } from '../vendor/hooks.js';
import { complete } from '../lib/complete.js';
import { classes, html } from '../lib/html.js';
import { placeOf, tokenize } from '../lib/sqltext.js';
import { Icon } from './icons.js';

export function Highlighted({ text }) {
  return tokenize(text).map((token) => (token.kind && token.kind !== 'word' ? html`<span class="sql-${token.kind}">${token.text}</span>` : token.text));
}

function Underline({ text, error }) {
  const [start, end] = placeOf(text, error);
  return html`<pre class="layer" aria-hidden="true">${text.slice(0, start)}<mark class=${classes(start === end && 'gap')}>${text.slice(start, end)}</mark>${text.slice(end)}</pre>`;
}

function Choices({ text, menu, onPick }) {
  const anchor = useRef(null);
  const list = useRef(null);
  useLayoutEffect(() => {
    const { offsetLeft, offsetTop, offsetHeight, offsetParent } = anchor.current;
    list.current.style.left = `${Math.max(0, Math.min(offsetLeft - 10, offsetParent.clientWidth - list.current.offsetWidth))}px`;
    list.current.style.top = `${offsetTop + offsetHeight + 4}px`;
    list.current.children[menu.active].scrollIntoView({ block: 'nearest' });
  });
  return html`
    <pre class="layer" aria-hidden="true">${text.slice(0, menu.start)}<span ref=${anchor}>${text.slice(menu.start, menu.end) || ' '}</span></pre>
    <ul class="choices" id="choices" role="listbox" aria-label="Completions" ref=${list} onMouseDown=${(event) => event.preventDefault()}>
      ${menu.choices.map((choice, i) => html`
        <li id="choice-${i}" role="option" aria-selected=${i === menu.active} title=${choice.doc} onClick=${() => onPick(choice)}>
          <code>${choice.text}</code><span>${choice.note}</span>
        </li>`)}
    </ul>`;
}

/** Puts text in place of a text area's selection, in a way that the browser can undo. */
export function insertText(area, text) {
  area.focus();
  document.execCommand('insertText', false, text);
}

/** error is an SqlError about value. stream is set where value is a bare condition on that stream. */
export function Editor({ value, onInput, onRun, error, catalog, stream, label, placeholder, area }) {
  const [menu, setMenu] = useState(null);
  const ownArea = useRef(null);
  const input = area ?? ownArea;
  const offer = (eager) => {
    const found = catalog && complete(input.current.value, input.current.selectionStart, catalog, { stream, eager });
    setMenu(found?.choices.length ? { ...found, active: 0 } : null);
  };
  const pick = (choice) => {
    input.current.setSelectionRange(menu.start, menu.end);
    insertText(input.current, choice.text);
    setMenu(null);
  };
  const onKeyDown = (event) => {
    const { key, ctrlKey, metaKey, shiftKey } = event;
    const move = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (event.isComposing) return;
    if (key === 'Enter' && (ctrlKey || metaKey)) {
      setMenu(null);
      onRun();
    } else if (key === ' ' && ctrlKey) offer(true);
    else if (menu && move) setMenu({ ...menu, active: (menu.active + move + menu.choices.length) % menu.choices.length });
    else if (menu && (key === 'Enter' || key === 'Tab') && !shiftKey) pick(menu.choices[menu.active]);
    else if (menu && key === 'Escape') setMenu(null);
    else {
      if (/^(Arrow|Home|End|Page)/.test(key)) setMenu(null);
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  };
  return html`
    <div class=${classes('editor', error && 'invalid')}>
      <pre aria-hidden="true"><${Highlighted} text=${value} />${'\n'}</pre>
      ${error?.line > 0 && html`<${Underline} text=${value} error=${error} />`}
      <textarea ref=${input} value=${value} aria-label=${label} placeholder=${placeholder}
        spellcheck=${false} autocapitalize="off" autocomplete="off" aria-autocomplete="list"
        aria-invalid=${Boolean(error)} aria-describedby="sql-error"
        aria-controls=${menu ? 'choices' : undefined} aria-activedescendant=${menu ? `choice-${menu.active}` : undefined}
        onInput=${(event) => { onInput(event.target.value); offer(false); }}
        onKeyDown=${onKeyDown} onBlur=${() => setMenu(null)} onClick=${() => setMenu(null)} />
      ${menu && html`<${Choices} text=${value} menu=${menu} onPick=${pick} />`}
    </div>
    <div class="sql-error" id="sql-error" aria-live="polite">
      ${error && html`<${Icon} name="alert" /><p><strong>${error.message}</strong> <span>${error.suggestion}</span></p>`}
    </div>`;
}
