// Logins and streams against time. A stream lasts until its file is written, a little beyond its query.

import { counted, html, span } from "./parts.js";

const STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const MARK_PIXELS = 130;
const KEY = { login: "login", ok: "Arrow path", fallback: "row path", running: "reading", failed: "failed" };

export function timeline(run) {
  const seconds = (time) => (Date.parse(time ?? run.updated_at) - Date.parse(run.started_at)) / 1000;
  const between = (work) => ({ from: seconds(work.started_at), to: seconds(work.finished_at) });
  const logins = run.logins.map((login) => ({
    ...between(login),
    tone: login.error ? "failed" : "login",
  }));
  const streams = run.tables.flatMap((table) =>
    table.streams.map((stream) => ({
      ...between(stream),
      tone: tone(table, stream),
      label: table.name,
    })),
  );
  if (!logins.length && !streams.length) return null;

  const length = Math.max(run.elapsed_seconds, 0.1);
  const share = (time) => `${(100 * Math.max(time, 0)) / length}%`;
  const bar = ({ from, to, tone, label }) =>
    html`<i class="bar ${tone}" style=${{ left: share(from), width: share(to - from) }}>${(to - from) / length > 0.08 && html`<span>${label}</span>`}</i>`;
  const lane = (bars) => html`<div class="lane">${bars.map(bar)}</div>`;
  const leastStep = length / Math.min(window.innerWidth / MARK_PIXELS, 10);
  const step = STEPS.find((step) => step >= leastStep) ?? 3600 * Math.ceil(leastStep / 3600);
  const marks = Array.from({ length: Math.ceil((0.96 * length) / step) }, (_, index) => index * step);
  const mark = (time) => html`<span style=${{ left: share(time) }}>${span(time).replace(".0", "")}</span>`;
  const key = Object.entries(KEY).map(([tone, name]) => html`<span><i class="tile ${tone}" />${name}</span>`);
  const told = `${counted(logins.length, "login")} and ${counted(streams.length, "stream")}; the list of tables has their times`;
  return html`<section key="timeline" id="timeline" class="wide">
    <div class="heading"><h2>Logins and streams</h2><div class="legend">${key}</div></div>
    <div class="chart" role="img" aria-label=${told}>
      <span>Logins</span><div class="logins">${lane(logins)}</div>
      <span>Streams</span><div class="streams">${pack(streams).map(lane)}</div>
      <span /><div class="axis">${marks.map(mark)}</div>
    </div>
  </section>`;
}

function tone(table, stream) {
  if (stream.error) return "failed";
  if (!stream.finished_at) return table.state;
  return stream.path === "rows" ? "fallback" : "ok";
}

/** Puts each bar in the first lane that is free, so that there are as many lanes as ran at once. */
function pack(bars) {
  const lanes = [];
  for (const bar of bars.sort((a, b) => a.from - b.from)) {
    const free = lanes.find((lane) => lane.at(-1).to <= bar.from);
    if (free) free.push(bar);
    else lanes.push([bar]);
  }
  return lanes;
}
