// Searching a list of tables. view/tables.rs has the same rule.

import { html } from "./parts.js";

/** Each word must be part of the name, a glob for it, a state, or in a text. After `is:` only a state will do. */
export function isFound(search, name, states, texts) {
  const known = states.filter(Boolean);
  const haystacks = [name, ...texts].filter(Boolean).map((text) => text.toLowerCase());
  const fits = (term) =>
    term.startsWith("is:")
      ? known.includes(term.slice(3))
      : known.some((state) => state === term || state.split("_").includes(term)) ||
        fitsGlob(term, haystacks[0]) ||
        haystacks.some((text) => text.includes(term));
  return search.toLowerCase().split(/\s+/).filter(Boolean).every(fits);
}

/** With no regular expression, which a few stars could keep busy for minutes. */
function fitsGlob(glob, name) {
  let reached = [true, ...Array.from(name, () => false)];
  const letters = [...name];
  for (const mark of glob) {
    const first = reached.indexOf(true);
    if (first < 0) return false;
    const step = (_, at) => at > 0 && reached[at - 1] && (mark === "?" || mark === letters[at - 1]);
    reached = reached.map(mark === "*" ? (_, at) => at >= first : step);
  }
  return reached.at(-1);
}

export function searchBox({ q, search }) {
  return html`<input id="filter" type="search" value=${q} onInput=${(event) => search(event.target.value)}
    placeholder="Name, glob, state or error" aria-label="Search the tables" autocapitalize="off" spellcheck=${false} />`;
}
