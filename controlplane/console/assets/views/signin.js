// Asks for a token, when the server wants one.
import { useLayoutEffect, useRef, useState } from '../vendor/hooks.js';
import { submits } from '../lib/hooks.js';
import { html } from '../lib/html.js';
import { signIn } from '../lib/token.js';
import { Notice } from '../ui/states.js';

/** rejected is set if there was a token, and the server refused it. */
export function SignInView({ rejected }) {
  const [remembered, setRemembered] = useState(false);
  const input = useRef(null);
  useLayoutEffect(() => { input.current.focus(); }, []);
  return html`
    <main class="signin">
      <form class="card stack" onSubmit=${submits(() => signIn(input.current.value.trim(), remembered))}>
        <img src="assets/icon.svg" alt="" width="36" height="36" />
        <div><h1>Sign in to Scrub</h1><p class="muted">Use the token that you were given. It is the same one as for the command line.</p></div>
        ${rejected && html`<${Notice} tone="bad" title="The server does not accept that token" lines=${['It may be mistyped, or have been revoked.']} />`}
        <label class="field"><span>Token</span>
          <input ref=${input} name="token" type="password" autocomplete="current-password" required
            pattern=" *[!-~]+ *" title="A token is letters, digits and punctuation, without spaces" />
        </label>
        <label class="check"><input type="checkbox" onChange=${(event) => setRemembered(event.target.checked)} />Stay signed in on this device</label>
        <button class="primary">Sign in</button>
      </form>
    </main>`;
}
