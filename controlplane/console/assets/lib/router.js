// Addresses are #/view/name?params. One can fill in a form or show stored results, but starts nothing.
import { Store } from './store.js';

function parse(intent = null) {
  const [, view, name, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash);
  return { view, name: decode(name), params: new URLSearchParams(search), intent };
}

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export const route = new Store(parse());
addEventListener('hashchange', () => route.set(parse()));

export function href(view, name = '', params = {}) {
  const search = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${view}${name && `/${encodeURIComponent(name)}`}${search && `?${search}`}`;
}

/** Opens an address. intent reaches the view in memory, so only a click in this page can carry one. */
export function go(address, intent = null) {
  history.pushState(null, '', address);
  route.set(parse(intent));
  scrollTo(0, 0);
}
