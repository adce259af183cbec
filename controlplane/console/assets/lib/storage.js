// The browser's storage, which a privacy setting can forbid. Nothing is then remembered.

/** where is 'sessionStorage', for this tab, or 'localStorage', for this device. */
export function recall(where, key) {
  try {
    return window[where].getItem(`scrub.${key}`) ?? '';
  } catch {
    return '';
  }
}

/** An empty value forgets the key. */
export function remember(where, key, value) {
  try {
    if (value) window[where].setItem(`scrub.${key}`, value);
    else window[where].removeItem(`scrub.${key}`);
  } catch {
    // The page works without it.
  }
}
