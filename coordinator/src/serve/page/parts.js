// Elements and words that the sections share. Text only ever enters the page as text nodes.

/** `el("td.number", {title}, ...children)`. Children that are null or false are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat()) {
    if (child?.constructor === Object) {
      const { style, ...properties } = child;
      Object.assign(element, properties);
      Object.assign(element.style, style);
    } else if (child != null && child !== false) {
      element.append(child);
    }
  }
  return element;
}

/** A heading that starts with # is for a column of numbers. */
export function grid(headings, rows) {
  const heading = (text) => (text.startsWith("#") ? el("th.number", text.slice(1)) : el("th", text));
  return el("table", el("thead", el("tr", headings.map(heading))), el("tbody", rows));
}

export const words = (state) => state.replaceAll("_", " ");
export const pill = (state) => el(`span.pill.${state}`, words(state));
export const count = (number) => Math.round(number).toLocaleString("en-US");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const numberCell = (number) => el("td.number", count(number));

export function span(seconds) {
  if (seconds < 9.95) return `${Math.max(seconds, 0).toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

/** In the browser's own zone. */
export function clock(time) {
  const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  return new Date(time).toLocaleString("en-GB", style);
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
