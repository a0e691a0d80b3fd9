// Asks for the status on a cadence and redraws what has changed. `#RUN_ID` shows an earlier run.

import { clock, count, el, grid, numberCell, pill, span } from "./parts.js";
import { active, failures, map, summary, tables } from "./run.js";
import { timeline } from "./timeline.js";

const POLL_MS = 2000;
const PATIENCE_MS = 15000;

const filter = document.getElementById("filter");
let status = null;
let timer = null;
let asked = 0;

/** A section that has not changed is left alone, so that text in it stays selected. */
function draw(id, children) {
  const section = document.getElementById(id);
  const drawn = el("div", children);
  if (drawn.innerHTML === section.innerHTML) return;
  const scrolled = section.querySelector(".scroll")?.scrollTop;
  section.replaceChildren(...drawn.childNodes);
  section.querySelector(".scroll")?.scrollTo(0, scrolled);
}

function drawAll() {
  const { run, problems, sidecars } = status;
  const troubles = new Set([...problems, ...sidecars.map((sidecar) => sidecar.problem).filter(Boolean)]);
  const none = location.hash ? "That run is not among the latest. `landfall status RUN_ID` shows any run." : "No run yet.";
  document.title = run ? `Landfall: ${run.status.replace("_", " ")}` : "Landfall";
  draw("service", service(status));
  draw("problems", [...troubles].map((problem) => el("p.problem", problem)));
  draw("summary", run ? summary(run) : [el("p.faint", none)]);
  draw("active", run ? active(run) : []);
  draw("map", run ? map(run, pick) : []);
  draw("timeline", run ? timeline(run) : []);
  draw("failures", run ? failures(run) : []);
  draw("runs", pastRuns(status));
  draw("tables", run ? tables(run, filter.value) : []);
  document.getElementById("all").hidden = !run?.tables.length;
}

function service({ destination, schedule, time_zone, next_run_at, sidecars }) {
  const fact = (label, ...value) => el("span", el("small", label), ...value);
  const ready = sidecars.filter((sidecar) => !sidecar.problem).length;
  return [
    fact("Destination", el("code", destination)),
    fact("Schedule", el("code", schedule), ` ${time_zone}`),
    fact("Next run", next_run_at ? clock(next_run_at) : "none"),
    fact("Sidecars", `${ready} of ${sidecars.length} ready`),
  ];
}

function pastRuns({ runs, run: shown }) {
  if (!runs.length) return [];
  const row = (run) =>
    el(
      run.run_id === shown?.run_id ? "tr.shown" : "tr",
      el("td", el("a", { href: `#${encodeURIComponent(run.run_id)}` }, clock(run.started_at))),
      el("td", { title: run.error ?? "" }, pill(run.status)),
      el("td.number", span(run.elapsed_seconds)),
      el("td.number", `${count(run.totals.landed)} / ${count(run.totals.tables)}`),
      numberCell(run.totals.rows),
      numberCell(run.totals.fallbacks),
    );
  return [
    el("h2", "Runs", location.hash.length > 1 && el("a", { href: "#" }, "Follow the current run")),
    el("div.scroll", grid(["Started", "Status", "#Took", "#Landed", "#Rows", "#Fallbacks"], runs.map(row))),
  ];
}

function pick(text) {
  filter.value = text;
  drawAll();
  filter.scrollIntoView({ behavior: "smooth", block: "center" });
}

async function poll() {
  clearTimeout(timer);
  const question = ++asked;
  const path = ["api/status", location.hash.slice(1)].filter(Boolean).join("/");
  const answer = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json())
    .catch(() => null);
  if (question !== asked) return;
  timer = setTimeout(() => document.hidden || poll(), POLL_MS);
  document.body.classList.toggle("stale", !answer);
  if (answer) {
    status = answer;
    drawAll();
  } else {
    const since = status ? ` This is how things stood at ${clock(status.now)}.` : "";
    draw("problems", [el("p.problem", `landfall serve does not answer.${since}`)]);
  }
}

filter.addEventListener("input", drawAll);
window.addEventListener("hashchange", poll);
document.addEventListener("visibilitychange", poll);
poll();
