// The template tag of every component. Whatever is interpolated becomes text or a property, never markup.
import htm from '../vendor/htm.js';
import { h } from '../vendor/preact.js';

export const html = htm.bind(h);

/** Joins the class names that are not false or empty. */
export const classes = (...names) => names.filter(Boolean).join(' ');
