// Starts the console: finds out who is signed in, and shows the view that the address names.
import { render } from './vendor/preact.js';
import { call } from './lib/api.js';
import { buildCatalog } from './lib/catalog.js';
import { useResource } from './lib/hooks.js';
import { html } from './lib/html.js';
import { route } from './lib/router.js';
import { useStore } from './lib/store.js';
import { credentials } from './lib/token.js';
import { Shell } from './ui/shell.js';
import { Empty, Loaded } from './ui/states.js';
import { EventsView } from './views/events.js';
import { ExploreView } from './views/explore.js';
import { QueryView } from './views/query.js';
import { RunningView } from './views/running.js';
import { SavedView } from './views/saved.js';
import { SignInView } from './views/signin.js';
import { StreamView } from './views/stream.js';
import { TraceView } from './views/trace.js';

const views = new Map([
  ['', ExploreView], ['streams', StreamView], ['query', QueryView], ['saved', SavedView],
  ['trace', TraceView], ['events', EventsView], ['running', RunningView],
]);

function NoSuchView() {
  return html`<${Empty} icon="search" title="There is no such page"><a href="#/">Go to the streams</a><//>`;
}

async function loadCatalog(session, signal) {
  const [streams, hosts] = await Promise.all([call('ListStreams', {}, signal), call('ListHosts', {}, signal)]);
  return buildCatalog(streams.streams ?? [], hosts.hosts ?? [], session);
}

function Workspace({ session }) {
  const here = useStore(route);
  const catalog = useResource((signal) => loadCatalog(session, signal), [], 10_000);
  const View = views.get(here.view) ?? NoSuchView;
  return html`<${View} route=${here} catalog=${catalog} session=${session} />`;
}

function App() {
  const { token, refused } = useStore(credentials);
  // A token that was refused may be given again, once the server has been told of it.
  const session = useResource((signal) => !refused && call('GetSession', {}, signal), [token, refused]);
  if (refused) return html`<${SignInView} rejected=${Boolean(token)} />`;
  return html`
    <${Shell} name=${session.data?.name} signedIn=${Boolean(token)}>
      <${Loaded} resource=${session}>${(data) => html`<${Workspace} session=${data} />`}<//>
    <//>`;
}

render(html`<${App} />`, document.getElementById('app'));
