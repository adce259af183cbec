// The frame around every view.
import { useEffect, useRef } from '../vendor/hooks.js';
import { online } from '../lib/api.js';
import { html } from '../lib/html.js';
import { href, route } from '../lib/router.js';
import { useStore } from '../lib/store.js';
import { theme, toggleTheme } from '../lib/theme.js';
import { signOut } from '../lib/token.js';
import { Icon } from './icons.js';

const tabs = [
  ['', 'Explore', 'grid'], ['query', 'Query', 'code'], ['saved', 'Saved', 'bookmark'],
  ['trace', 'Trace', 'trace'], ['events', 'Events', 'pulse'], ['running', 'Running', 'clock'],
];

export function Shell({ name, signedIn, children }) {
  const { view } = useStore(route);
  const current = view === 'streams' ? '' : view;
  const other = useStore(theme) === 'dark' ? 'light' : 'dark';
  const connected = useStore(online);
  const main = useRef(null);
  useEffect(() => {
    document.title = [tabs.find(([id]) => id === current)?.[1], 'Scrub'].filter(Boolean).join(' · ');
    scrollTo(0, 0);
    // The control that had the focus may have gone with the last view.
    if (document.activeElement === document.body && history.length > 1) main.current.focus({ preventScroll: true });
  }, [view]);
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <header class="top">
      <a class="brand" href="#/"><img src="assets/icon.svg" alt="" width="22" height="22" />Scrub</a>
      <nav aria-label="Views">
        ${tabs.map(([id, label, icon]) => html`
          <a href=${href(id)} aria-current=${id === current ? 'page' : undefined}><${Icon} name=${icon} />${label}</a>`)}
      </nav>
      <div class="account">
        ${!connected && html`<span class="badge warn offline" role="alert"><span class="spinner"></span>Connection lost</span>`}
        ${name && html`<span class="who">${name}</span>`}
        ${signedIn && html`<button class="quiet" onClick=${signOut}>Sign out</button>`}
        <button class="quiet square" onClick=${toggleTheme} aria-label="Use the ${other} theme" title="Use the ${other} theme">
          <${Icon} name=${other === 'dark' ? 'moon' : 'sun'} />
        </button>
      </div>
    </header>
    <main ref=${main} tabindex="-1">${children}</main>`;
}

/** A view's title. Its children are the view's main actions. */
export function Heading({ title, about, children }) {
  return html`<div class="heading"><div><h1>${title}</h1>${about && html`<p>${about}</p>`}</div><div class="row">${children}</div></div>`;
}
