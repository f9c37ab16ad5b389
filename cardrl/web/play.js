// A seat at a live table: show what has happened, at a pace one can follow, then offer the moves.

import {
  $,
  bestFirst,
  data,
  draw,
  el,
  expand,
  onHand,
  onKeys,
  percent,
  say,
  sentence,
  sheet,
  spotAt,
  tag,
} from "../render/static/table.js";

const PACES = { slow: 1600, steady: 900, quick: 450, "no pauses": 0 };
const POLL_MS = { waiting: 60, idle: 1000 };
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const settings = {
  pace: "steady",
  remember: data.remember,
  ...JSON.parse(sessionStorage.cardrl ?? "{}"),
};
let have = 0; // How many frames have been shown.
let log = [];
let shownAt = 0;
let afresh = true; // Whether to skip to the present, as after a reload.
let ask = null; // The decision on offer.
let answered = null; // A reply that was already on its way must not offer this turn again.
let keys = {};
let wake = () => {};

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const address = (path, query = {}) => `${path}${location.search}&${new URLSearchParams(query)}`;

async function call(url, body = undefined) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(
    url,
    body && { method: "POST", headers, body: JSON.stringify(body) },
  );
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function complain(error) {
  const gone = "The game cannot be reached. If you stopped it, it is saved: see the terminal.";
  $("trouble").textContent = error instanceof TypeError ? gone : error.message;
}

/** The second click of a double click, or a held key, must not answer the next question. */
const once = (act) => (event) => event.detail > 1 || event.repeat || act();

/** A button that its first letter presses too. */
function button(label, act, properties = {}) {
  const key = label[0].toLowerCase();
  keys[key] = once(act);
  const hint = el("kbd", { ariaHidden: "true" }, label[0]);
  return el("button", { onclick: keys[key], ...properties }, label, hint);
}

function withdraw(prompt) {
  ask = null;
  keys = {};
  for (const node of document.querySelectorAll(".spot:enabled")) node.disabled = true;
  $("prompt").replaceChildren(...sentence(prompt));
  $("buttons").replaceChildren();
}

async function send(move) {
  answered = ask.turn;
  withdraw("");
  tag([]);
  say([]);
  shownAt = -Infinity;
  await call(address("move"), { turn: answered, action: move.action }).catch((error) => {
    answered = null;
    complain(error);
  });
  wake();
}

async function showHint(mode) {
  const asked = ask;
  say(["Thinking… The first hint can take half a minute."]);
  const odds = await call(address("hint"), { turn: ask.turn }).catch((error) =>
    say([error.message]),
  );
  if (!odds || ask !== asked) return;
  for (const move of ask.moves) move.value = odds[move.action];
  const told = bestFirst(ask.moves).filter((move, rank) => rank < 2 || !move.place);
  const list = told.map((move) => `${move.name} (${percent(move.value)}%)`).join(", ");
  say([`Your chance to win: ${list}.`]);
  offer(ask, mode);
}

/** Where one card can be used in two ways, `mode` is the label of the way that a click means. */
function offer(decision, mode = undefined) {
  withdraw(decision.prompt);
  ask = decision;
  const onHands = ask.moves.filter(({ place }) => onHand(place));
  const modes = [...new Set(onHands.map(({ label }) => label))];
  const active = mode ?? modes[0];
  const enable = (place, act) =>
    Object.assign(spotAt(place), { disabled: false, onclick: once(act) });
  for (const move of ask.moves) {
    if (!onHands.includes(move)) $("buttons").append(button(move.label, () => send(move)));
    else if (move.label !== active) continue;
    if (move.place) enable(move.place, () => send(move));
  }
  if (modes.length > 1) {
    for (const each of modes) {
      $("buttons").append(button(each, () => offer(ask, each), { ariaPressed: each === active }));
    }
    if (active === modes[0]) enable("discard", () => offer(ask, modes[1]));
    else $("prompt").textContent = `${active}: choose a card.`;
  }
  keys[" "] = ask.moves.some(({ label }) => label === "Pass") && keys.p;
  $("buttons").append(button("Hint", () => showHint(mode)));
  const cells = Object.values(ask.frame.cells);
  if (!settings.remember && cells.some((cell) => cell?.[0] && !cell[1])) {
    $("buttons").append(el("span.faint", {}, "Remember what you see."));
  }
  const hinted = ask.moves.filter((move) => "value" in move);
  const [best] = bestFirst(hinted);
  tag(hinted.filter((move) => move === best || move.label === active || !onHand(move.place)));
  if (!document.activeElement.closest("dialog")) $("prompt").focus({ preventScroll: true });
}

function stepFocus(step) {
  const choices = [...document.querySelectorAll(".spot:enabled")];
  const at = choices.indexOf(document.activeElement);
  choices.at(at < 0 ? Math.min(step, 0) : (at + step) % choices.length)?.focus();
}

function finish({ saved, error }, frame) {
  if (error) {
    withdraw("The game cannot go on.");
    return complain(new Error(error));
  }
  const won = String(frame.starred) === String(data.seat);
  withdraw(`The game is over: ${won ? "you win" : frame.status}.`);
  const link = el("a.button.main", { href: address("review") }, "Review your game");
  const where = el("span.faint", {}, "The replay is saved as ", el("bdi", {}, saved));
  $("buttons").append(sheet(frame), link, where);
}

function waitAtReveal(frame) {
  withdraw(`Round ${frame.round} is over.`);
  return new Promise((resolve) => {
    $("buttons").append(sheet(frame), button("Next round", resolve, { className: "main" }));
    keys[" "] = keys.n;
  });
}

const pace = (share) => sleep(shownAt + share * PACES[settings.pace] - performance.now());

function showLog() {
  $("log").replaceChildren(
    el(
      "ol",
      {},
      log.map(({ node }) => node),
    ),
  );
}

/** Show the frames that are new. After a reload, stop only at a reveal that may not have been seen. */
async function catchUp({ first, since }, frames) {
  for (const [i, frame] of frames.entries()) {
    const [index, isLast] = [first + i, i === frames.length - 1];
    const pauses = frame.reveals && index >= since && !isLast;
    log.push({ index, node: el("li", {}, sentence(frame.lines.join(" "))) });
    if (afresh && !pauses && !isLast) continue;
    withdraw("");
    if (!afresh) await pace(1);
    tag([]);
    draw(frame, !afresh && PACES[settings.pace] > 0);
    say(frame.lines);
    showLog();
    shownAt = performance.now();
    if (pauses) await waitAtReveal(frame);
  }
  have = first + frames.length;
}

async function present(state) {
  const frames = expand(state.frames);
  if (log[0]?.index < state.start) {
    log = log.filter(({ index }) => index >= state.start);
    showLog();
    say([]);
  }
  await catchUp(state, frames);
  if (state.ending) {
    if (frames.length || state.ending.error) finish(state.ending, frames.at(-1));
  } else if (!state.ask || state.ask.turn === answered) withdraw("");
  else if (afresh || state.ask.turn !== ask?.turn) {
    await pace(0.45);
    draw(state.ask.frame);
    offer(state.ask);
  }
}

async function follow() {
  let remember = null;
  for (;;) {
    if (remember !== settings.remember) {
      [remember, afresh, have, log] = [settings.remember, true, 0, []];
    }
    const woken = new Promise((resolve) => {
      wake = resolve;
    });
    let busy = false;
    try {
      const state = await call(address("state", { have, remember: Number(remember) }));
      if (!state.ending?.error) $("trouble").textContent = "";
      await present(state);
      [busy, afresh] = [!ask && !state.ending, false];
    } catch (error) {
      complain(error);
    }
    await Promise.race([woken, sleep(busy ? POLL_MS.waiting : POLL_MS.idle)]);
  }
}

function addControls() {
  const change = (name, value) => {
    settings[name] = value;
    sessionStorage.cardrl = JSON.stringify(settings);
    wake();
  };
  const paces = Object.keys(PACES).map((name) =>
    el("option", { value: name, selected: name === settings.pace }, `Pace: ${name}`),
  );
  const menu = el("select", { id: "pace", ariaLabel: "Pace" }, paces);
  menu.onchange = () => change("pace", menu.value);
  const box = el("input", { id: "remember", type: "checkbox", checked: settings.remember });
  box.onchange = () => change("remember", box.checked);
  const help = el("label", {}, box, " Keep showing the cards that I have seen");
  $("tools").prepend(menu);
  $("side").prepend(el("section", { hidden: !data.secrets }, help));
  $("bar").append(
    el("p", { id: "prompt", tabIndex: -1, ariaLive: "polite" }),
    el("div.row", { id: "buttons" }),
    el("p", { id: "trouble", role: "alert" }),
  );
  $("scores").after(el("section", {}, el("h2", {}, "Moves"), el("div", { id: "log" })));
  $("key").append(el("p.faint.keys", {}, "Keys: arrows choose a card, and Enter plays it."));
  onKeys((key) => (key in STEPS ? () => stepFocus(STEPS[key]) : keys[key]));
}

addControls();
follow();
