// Stepping, playing and scrubbing through a saved game.

import { drawGraph, listMistakes, mistakesIn, showDecision, verdict } from "./review.js";
import { $, data, draw, el, expand, explainTag, onKeys, plain, say } from "./table.js";

const PAUSE_MS = 900;
const views = data.views.map((view) => ({ ...view, frames: expand(view.frames) }));
const last = views[0].frames.length - 1;
const deals = views[0].frames.flatMap((frame, i) => (frame.deals ? [i] : []));
const overlaid = data.decisions.length > 0;
const graded = overlaid && data.graded;
const beforeReload = { position: 0, view: 0, ...history.state };
let view = views[0];
let position = beforeReload.position;
let timer = null;
let noting = null;

/** Keep the position for a reload, but not at every step of a drag, which browsers refuse. */
function notePosition() {
  clearTimeout(noting);
  noting = setTimeout(() => history.replaceState({ position, view: views.indexOf(view) }, ""), 120);
}

/** In one seat's view, the others' decisions would give their cards away. */
function decisions() {
  const hidden = data.secrets && view.seat !== null;
  return data.decisions.filter(({ seat }) => !hidden || seat === view.seat);
}

function show(target) {
  const index = Math.max(0, Math.min(target, last));
  const frame = view.frames[index];
  draw(frame, index === position + 1);
  const decision = decisions().find((each) => each.frame === index);
  say(frame.lines);
  if (decision?.loss) $("words").append(el("span.loss", {}, plain(` Then ${verdict(decision)}`)));
  position = index;
  if (overlaid) showDecision(decision, frame);
  if (last === 0) return;
  notePosition();
  $("view").value = views.indexOf(view);
  $("scrubber").value = index;
  $("round").value = deals.findLast((deal) => deal <= index);
  $("count").textContent = `${index} / ${last}`;
  $("cursor")?.style.setProperty("left", `${(100 * index) / last}%`);
}

function pause() {
  clearTimeout(timer);
  timer = null;
  $("play").textContent = "Play";
}

function playOn() {
  show(position === last ? 0 : position + 1);
  $("play").textContent = "Pause";
  timer = setTimeout(playOn, PAUSE_MS * (view.frames[position].reveals ? 3 : 1));
  if (position === last) pause();
}

function goTo(index) {
  pause();
  show(index);
}

function look(index) {
  view = views[index] ?? views[0];
  if (graded) {
    drawGraph(decisions(), view.frames, goTo);
    listMistakes(decisions(), goTo);
  }
  show(position);
}

function nextMistake() {
  const inOrder = mistakesIn(decisions()).sort((a, b) => a.frame - b.frame);
  const next = inOrder.find(({ frame }) => frame > position) ?? inOrder[0];
  if (next) goTo(next.frame);
}

const KEYS = {
  ArrowLeft: () => goTo(position - 1),
  ArrowRight: () => goTo(position + 1),
  Home: () => goTo(0),
  End: () => goTo(last),
  PageUp: () => goTo(deals.findLast((deal) => deal < position) ?? 0),
  PageDown: () => goTo(deals.find((deal) => deal > position) ?? last),
  " ": () => (timer ? pause() : playOn()),
  m: nextMistake,
};

function menu(id, ariaLabel, entries, choose) {
  const options = entries.map(([value, text]) => el("option", { value }, text));
  return el("select", { id, ariaLabel, onchange: () => choose(Number($(id).value)) }, options);
}

function addControls() {
  const button = (id, text, title, key) => el("button", { id, title, onclick: KEYS[key] }, text);
  const rounds = deals.map((deal) => [deal, `Round ${view.frames[deal].round}`]);
  const scrubber = el("input", { id: "scrubber", type: "range", max: last, ariaLabel: "Move" });
  scrubber.oninput = () => goTo(scrubber.valueAsNumber);
  const graph = el("div", { id: "graph", hidden: !graded, ariaHidden: "true" });
  graph.onpointerdown = graph.onpointermove = (event) => {
    const { x, width } = graph.getBoundingClientRect();
    if (event.buttons && !event.target.matches(".slip")) {
      goTo(Math.round((last * (event.clientX - x)) / width));
    }
  };
  $("bar").append(
    graph,
    scrubber,
    el(
      "div.row",
      {},
      button("back", "‹ Back", "Left arrow", "ArrowLeft"),
      button("play", "Play", "Space", " "),
      button("next", "Next ›", "Right arrow", "ArrowRight"),
      menu("round", "Round", rounds, goTo),
      el("span.faint", { id: "count" }),
    ),
  );
  const entries = views.map(({ name }, i) => [i, plain(name)]);
  $("tools").prepend(Object.assign(menu("view", "View", entries, look), { disabled: !entries[1] }));
  const help = `Keys: ← → step, Space plays, Page Up and Down change round${graded ? ", M finds the next listed mistake" : ""}, R shows the rules. Esc leaves a menu or a button.`;
  $("key").append(el("p.faint.keys", {}, help));
  onKeys((key) => KEYS[key]);
}

function addOverlay() {
  const judge = el("bdi", {}, data.judge);
  const meaning = graded
    ? ["The chance to win after each move, in the opinion of ", judge, "."]
    : ["How likely ", judge, " is to make each move."];
  $("words").after(el("p", { id: "figures" }));
  explainTag(
    "best",
    graded ? "Green: the best move, and its chance to win" : "Green: the likeliest move",
  );
  explainTag("played", "Red border: the move that was played");
  const decision = el("div", { id: "decision" });
  const mistakes = [el("h2", {}, "Costliest mistakes"), el("ol", { id: "mistakes" })];
  $("side").prepend(
    el("section", {}, el("h2", {}, "Next move"), el("p.faint", {}, meaning), decision),
    el("section", { hidden: !graded }, mistakes),
  );
}

if (overlaid) addOverlay();
if (last > 0) addControls();
look(beforeReload.view);
