// The sections about one run. Each gives the children of its section.

import { clock, count, counted, el, grid, numberCell, pill, size, span, words } from "./parts.js";

const ACTIVE = ["stuck", "slow", "waiting", "running"];
const FAILED = ["lost", "failed", "timed_out", "cancelled"];
const STATES = [...ACTIVE, ...FAILED, "fallback", "ok", "pending"];
const PROGRESS_ORDER = ["ok", "fallback", ...FAILED, ...ACTIVE, "pending"];
const NAMES_SHOWN = 12;

const byName = (a, b) => a.name.localeCompare(b.name);
const byUrgency = (a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state) || byName(a, b);
const rowsOf = (table) => (table.status === "ok" ? table.rows : table.rows_read);
const notesOf = (table) => new Set([table.error, table.fallback, ...table.drift, ...table.warnings]);
const nameCell = (table) => el("td.name", { title: table.name }, table.name);

function tally(run) {
  const counts = PROGRESS_ORDER.map((state) => [state, run.tables.filter((t) => t.state === state).length]);
  return counts.filter(([, tables]) => tables > 0);
}

export function summary(run) {
  const { totals } = run;
  const figure = (label, value, tone) => el(`div.figure${tone ? `.${tone}` : ""}`, el("b", value), label);
  const trouble = (label, number, tone) => figure(label, count(number), number > 0 && tone);
  const silence = `Nothing has been heard of this run since ${clock(run.updated_at)}: it was killed, or cannot reach the destination.`;
  const note = run.status === "lost" ? silence : run.error;
  return [
    el("h1", pill(run.status), `Run of ${clock(run.started_at)}`, el("code", run.run_id)),
    note && el("p.problem", note),
    el(
      "div.figures",
      figure("tables landed", `${count(totals.landed)} / ${count(totals.tables)}`),
      figure("rows landed", count(totals.rows)),
      figure("of Parquet", size(totals.bytes)),
      figure(run.status === "running" ? "so far" : "in all", span(run.elapsed_seconds)),
      trouble("failed", totals.failed, "bad"),
      trouble("fallbacks", totals.fallbacks, "doubtful"),
      figure("logins", count(totals.logins)),
      trouble("login retries", totals.login_retries, "doubtful"),
      trouble("skipped ticks", run.skipped_ticks, "doubtful"),
    ),
    el("div.progress", tally(run).map(([state, tables]) => el(`i.${state}`, { style: { flexGrow: tables } }))),
  ];
}

export function active(run) {
  if (run.status !== "running") return [];
  const tables = run.tables.filter((table) => ACTIVE.includes(table.state)).sort(byUrgency);
  const fastest = Math.max(1, ...tables.map((table) => table.rows_per_second));
  const row = (table) => {
    const width = `${(100 * table.rows_per_second) / fastest}%`;
    const isMoving = table.state === "running" || table.state === "slow";
    const quiet = table.quiet_seconds < 2 ? "just now" : `${span(table.quiet_seconds)} ago`;
    return el(
      `tr.${table.state}`,
      nameCell(table),
      el("td", pill(table.state)),
      el("td", table.path),
      numberCell(table.rows_read),
      el("td.number", isMoving ? count(table.rows_per_second) : "–"),
      el("td.rate", isMoving && el("i", { style: { width } })),
      el("td.number.quiet", table.rows_read ? quiet : `none in ${span(table.quiet_seconds)}`),
    );
  };
  const idle = run.tables.length ? "No table is being read." : "Waiting for its turn, logging in, or listing the tables.";
  const headings = ["Table", "State", "Path", "#Rows", "#Rows/s", "", "#Last row"];
  return [
    el("h2", "In progress"),
    tables.length ? el("div.scroll", grid(headings, tables.map(row))) : el("p.faint", idle),
  ];
}

export function map(run, pick) {
  if (!run.tables.length) return [];
  const tile = (table) => {
    const title = `${table.name}: ${words(table.state)}, ${counted(rowsOf(table), "row")}`;
    return el(`i.tile.${table.state}`, { title, onclick: () => pick(table.name) });
  };
  const key = ([state, tables]) =>
    el("button", { onclick: () => pick(words(state)) }, el(`i.tile.${state}`), `${count(tables)} ${words(state)}`);
  return [
    el("h2", counted(run.tables.length, "table"), el("small", "in the order they start")),
    el("div.tiles", run.tables.map(tile)),
    el("div.legend", tally(run).map(key)),
  ];
}

/** Those that share a cause share an entry, since one outage can fail hundreds of tables. */
export function failures(run) {
  const causes = new Map();
  const note = (state, cause, name) => {
    const key = `${state} ${cause}`;
    if (!causes.has(key)) causes.set(key, { state, cause, names: new Set() });
    causes.get(key).names.add(name);
  };
  for (const table of run.tables.toSorted(byUrgency)) {
    if (FAILED.includes(table.state)) note(table.state, table.error ?? "Its run was lost.", table.name);
    else if (table.fallback) note("fallback", table.fallback, table.name);
  }
  for (const login of run.logins) {
    if (login.error) note("login_failed", login.error, login.sidecar);
  }
  const entry = ({ state, cause, names }) => {
    const more = names.size > NAMES_SHOWN ? ` and ${count(names.size - NAMES_SHOWN)} more` : "";
    const named = el("span.name", [...names].slice(0, NAMES_SHOWN).join(", ") + more);
    return el("li", pill(state), el("div", named, el("p", cause)));
  };
  const entries = [...causes.values()].map(entry);
  return [
    el("h2", "Failures and fallbacks"),
    entries.length ? el("div.scroll", el("ul.causes", entries)) : el("p.faint", "None in this run."),
  ];
}

export function tables(run, filter) {
  const wanted = filter.trim().toLowerCase();
  const shown = run.tables.filter((t) => t.name.toLowerCase().includes(wanted) || words(t.state) === wanted);
  const row = (table) =>
    el(
      "tr",
      nameCell(table),
      el("td", pill(table.state)),
      el("td", table.increment ? "increment" : "whole"),
      el("td", table.path),
      numberCell(rowsOf(table)),
      numberCell(table.rows_per_second),
      el("td.number", table.started_at && span(table.elapsed_seconds)),
      el("td.notes", [...notesOf(table)].filter(Boolean).join("; ")),
    );
  const headings = ["Table", "State", "Load", "Path", "#Rows", "#Rows/s", "#Took", "Notes"];
  return [shown.length ? grid(headings, shown.sort(byUrgency).map(row)) : el("p.faint", "No table matches.")];
}
