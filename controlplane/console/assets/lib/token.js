// The token that goes with every call. It is never in a cookie or an address.
import { recall, remember } from './storage.js';
import { Store } from './store.js';

/** refused is set once the server has asked for a token, or for another one. */
export const credentials = new Store({ token: recall('sessionStorage', 'token') || recall('localStorage', 'token'), refused: false });

export function signIn(token, onThisDevice) {
  remember('sessionStorage', 'token', token);
  remember('localStorage', 'token', onThisDevice ? token : '');
  credentials.set({ token, refused: false });
}

export function signOut() {
  remember('localStorage', 'token', '');
  remember('sessionStorage', 'token', '');
  remember('sessionStorage', 'draft', '');
  location.reload(); // so that nothing read with the token stays in memory
}
