// A seat at a live table: show what has happened, at a pace one can follow, then offer the moves.

import {
  $,
  data,
  draw,
  el,
  expand,
  explainTag,
  focusedControl,
  onHand,
  onKeys,
  say,
  sentence,
  spotAt,
  tag,
} from "../render/static/table.js";

const PACES = { slow: 1600, steady: 900, quick: 450, "no pauses": 0 };
const POLL_MS = { waiting: 60, idle: 1000 };
const DOUBLE_TAP_MS = 400;
const KEY_NAMES = { " ": "Space", Enter: "Enter" };
const settings = {
  pace: "steady",
  remember: data.remember,
  mode: {}, // Where a card can be used in two ways: the label of the way chosen, by decision.
  ...JSON.parse(sessionStorage.cardrl ?? "{}"),
};
let have = 0; // How many frames have been shown.
let log = [];
let notices = []; // What stays on show until the next move.
let sentAt = -Infinity;
let unsaved = "";
let shownAt = 0;
let turn = 0; // How many moves the person has made.
let afresh = true; // Whether to skip to the present, as after a reload.
let ask = null; // The decision on offer.
let answered = null; // A reply that was already on its way must not offer this turn again.
let inDoubt = null; // A move that got no reply: its turn, and what went wrong.
let isOver = false;
let keys = {};
let wake = () => {};

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const address = (path, query = {}) => `${path}${location.search}&${new URLSearchParams(query)}`;

function change(name, value) {
  settings[name] = value;
  sessionStorage.cardrl = JSON.stringify(settings);
  wake();
}

/** The server's own "no", as opposed to a reply that never came. */
class Refusal extends Error {}

async function call(url, body = undefined) {
  const headers = { "Content-Type": "application/json" };
  const request = body && { method: "POST", headers, body: JSON.stringify(body) };
  const answer = await fetch(url, request)
    .then((response) => response.json())
    .catch(() => {
      throw new Error("The game cannot be reached.");
    });
  if (answer.error) throw new Refusal(answer.error);
  return answer;
}

/** Each kind of trouble is shown until that very thing works again. */
function complain(kind, message) {
  if ($(kind).textContent !== message) $(kind).textContent = message;
}

/** The second click of a double click, or a held key, must not answer the next question. */
const once = (act) => (event) => event.detail > 1 || event.repeat || act();

function button({ label, key }, act, properties = {}) {
  keys[key] = once(act);
  const hint = el("kbd", { ariaHidden: "true" }, KEY_NAMES[key] ?? key.toUpperCase());
  const node = el("button", { onclick: keys[key], ...properties }, label, hint);
  node.dataset.key = key;
  $("buttons").append(node);
  return node;
}

function withdraw(prompt) {
  ask = null;
  keys = {};
  for (const node of document.querySelectorAll(".spot:enabled")) node.disabled = true;
  $("prompt").replaceChildren(...sentence(prompt));
  $("buttons").replaceChildren();
}

async function send({ action }) {
  const move = { turn: ask.turn, action };
  answered = ask.turn;
  inDoubt = null;
  sentAt = performance.now();
  withdraw("");
  tag([]);
  complain("failed", "");
  try {
    await call(address("move"), move);
  } catch (error) {
    if (error instanceof Refusal) offerAgain(error.message);
    else inDoubt = { turn: move.turn, reason: error.message };
  }
  wake();
}

function offerAgain(reason) {
  answered = null;
  complain("failed", `Your move was not made. ${reason}`);
}

/** Only a state that was asked for after a move's reply was lost tells whether it was made. */
function settle(doubt, state) {
  if (!doubt || doubt !== inDoubt) return;
  if (state.turn === doubt.turn) return offerAgain(doubt.reason);
  inDoubt = null;
  complain("failed", "");
}

async function showHint() {
  const asked = ask;
  asked.pointed = true;
  complain("failed", "");
  say(["Thinking… The first hint can take half a minute."]);
  const odds = await call(address("hint"), { turn: ask.turn }).catch((error) => {
    say(notices);
    complain("failed", `There is no hint. ${error.message}`);
  });
  if (!odds || ask !== asked) return;
  const ranked = odds.map(([action, value], rank) =>
    Object.assign(
      ask.moves.find((move) => move.action === action),
      { value, best: rank === 0 },
    ),
  );
  const told = ranked.filter((move, rank) => rank === 0 || !onHand(move.place));
  say([`Your chance to win: ${told.map((move) => `${move.name} (${move.value}%)`).join(", ")}.`]);
  offer(ask);
}

/**
 * Offer a decision. Each card offers one move, and shows that move's hint: the move of the chosen
 * mode or, until a mode is chosen again, the best move if the hint points at that card.
 */
function offer(decision) {
  const focusedKey = focusedControl()?.dataset.key;
  withdraw(decision.prompt);
  ask = decision;
  const name = `${location.search} ${ask.turn}`;
  const onHands = ask.moves.filter(({ place }) => onHand(place));
  const modes = onHands.filter((move, i) => move.label !== onHands[i - 1]?.label);
  const active = settings.mode[name] ?? modes[0]?.label;
  const choose = ({ label }) => {
    change("mode", { [name]: label });
    ask.pointed = false;
    offer(ask);
  };
  const enable = (place, act) =>
    Object.assign(spotAt(place), { disabled: false, onclick: once(act) });
  const offered = new Map();
  for (const move of ask.moves) {
    if (!onHands.includes(move)) {
      const node = button(move, () => send(move), { className: move.best ? "best" : "" });
      if (move.value) node.append(el(move.best ? "span.tag.best" : "span.tag", {}, move.value));
    } else if (move.label !== active) continue;
    if (move.place) offered.set(move.place, move);
  }
  const best = onHands.find((move) => move.best);
  if (best && ask.pointed) offered.set(best.place, best);
  for (const [place, move] of offered) enable(place, () => send(move));
  tag(
    [...offered.values()].filter(({ value }) => value),
    active,
  );
  if (modes.length > 1) {
    for (const mode of modes) {
      const className = mode.label === best?.label ? "best" : "";
      button(mode, () => choose(mode), { className, ariaPressed: mode.label === active });
    }
    if (active === modes[0].label) enable("discard", () => choose(modes[1]));
    else $("prompt").textContent = `${active}: choose a card.`;
  }
  button({ label: "Hint", key: "h" }, showHint);
  // The buttons are new, but the one that had the focus still has it.
  [...$("buttons").children].find((node) => node.dataset.key === focusedKey)?.focus();
  if (!settings.remember && Object.values(ask.frame.cells).some((cell) => cell?.[0] && !cell[1])) {
    $("prompt").append(el("span.faint", {}, " Remember what you see."));
  }
}

/** Left and Right go through the cards on offer. Up and Down go to the nearest one that way. */
function stepFocus(key) {
  const choices = [...document.querySelectorAll(".spot:enabled")];
  const at = choices.indexOf(document.activeElement);
  const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  if (at < 0) {
    const own = choices.filter((node) => node.closest(".own"));
    return (own.length ? own : choices).at(Math.min(step, 0))?.focus();
  }
  if (key === "ArrowLeft" || key === "ArrowRight") {
    return choices.at((at + step) % choices.length).focus();
  }
  const from = choices[at].getBoundingClientRect();
  const distance = (node) => {
    const { x, y } = node.getBoundingClientRect();
    const ahead = step * (y - from.y);
    return ahead > from.height / 2 ? ahead + 3 * Math.abs(x - from.x) : Infinity;
  };
  choices.reduce((a, b) => (distance(b) < distance(a) ? b : a), choices[at]).focus();
}

/** So that a screen reader reads the question. A control that is in use keeps the focus. */
function focusPrompt() {
  if (!focusedControl() && !$("rules").open) $("prompt").focus({ preventScroll: true });
}

function finish({ saved, unreviewed, error }, frame) {
  if (error) {
    withdraw("The game cannot go on.");
    return complain("failed", error);
  }
  withdraw(`The game is over: ${frame.status}.`);
  const link = unreviewed
    ? el("span", {}, `There is no review: ${unreviewed}.`)
    : el("a.button.main", { href: address("review") }, "Review your game");
  const where = el("span.faint", {}, "The replay is saved as ", el("bdi", {}, saved));
  $("buttons").append(link, unsaved ? "" : where);
}

function waitAtReveal(frame) {
  withdraw(`Round ${frame.round} is over.`);
  focusPrompt();
  return new Promise((resolve) => {
    button({ label: "Next round", key: "Enter" }, resolve, { className: "main" });
    // Enter also plays a card, and a double tap on the last one must not skip the reveal.
    keys.n = keys.Enter;
    keys.Enter = (event) => performance.now() - sentAt > DOUBLE_TAP_MS && keys.n(event);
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
    if (frame.deals) notices = [];
    if (index >= since) notices.push(...frame.notices.filter((line) => !notices.includes(line)));
    if (afresh && !pauses && !isLast) continue;
    withdraw("");
    if (!afresh && index > since) await pace(1);
    tag([]);
    draw(frame, !afresh && PACES[settings.pace] > 0);
    say([...notices.filter((line) => !frame.lines.includes(line)), ...frame.lines]);
    showLog();
    shownAt = performance.now();
    if (pauses) await waitAtReveal(frame);
  }
  have = first + frames.length;
}

async function present(state) {
  const frames = expand(state.frames);
  if (state.turn !== turn) {
    [turn, notices] = [state.turn, []];
    log = log.filter(({ index }) => index >= state.start);
    showLog();
    say([]);
  }
  await catchUp(state, frames);
  if (state.ending) {
    if (frames.length || state.ending.error) finish(state.ending, frames.at(-1));
  } else if (!state.ask || state.ask.turn === answered) withdraw("");
  else if (afresh || state.ask.turn !== ask?.turn) {
    withdraw("");
    await pace(0.45);
    tag([]);
    draw(state.ask.frame);
    offer(state.ask);
    focusPrompt();
  }
}

/** What to do about a server that no longer answers. */
function advice() {
  if (unsaved) return "";
  if (isOver) return " It is over, and its replay is saved.";
  return " If you have resumed it, open the new address. If not, run cardrl play with --resume.";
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
      const doubt = inDoubt;
      const state = await call(address("state", { have, remember: Number(remember) }));
      settle(doubt, state);
      isOver = Boolean(state.ending?.saved);
      unsaved = state.unsaved;
      complain("unsaved", unsaved && `The game is not saved: ${unsaved}. Each move tries again.`);
      complain("lost", "");
      await present(state);
      [busy, afresh] = [!ask && !state.ending, false];
    } catch (error) {
      complain("lost", error.message + (error instanceof Refusal ? "" : advice()));
    }
    await Promise.race([woken, sleep(busy ? POLL_MS.waiting : POLL_MS.idle)]);
  }
}

function addControls() {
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
    el(
      "div",
      { id: "trouble", role: "alert" },
      ["failed", "unsaved", "lost"].map((id) => el("p", { id })),
    ),
  );
  $("scores").after(el("section", {}, el("h2", {}, "Moves"), el("div", { id: "log" })));
  explainTag("best", "Green, after a hint: the best move, and its chance to win");
  const legend =
    "Keys: arrows choose a card, Enter plays it, and R shows the rules. Esc leaves a menu or a button.";
  $("key").append(el("p.faint.keys", {}, legend));
  // On a control, an arrow must not lead to a card, which the next Enter would play.
  const isArrow = (key) => key.startsWith("Arrow");
  onKeys((key) => (isArrow(key) ? () => stepFocus(key) : keys[key]), isArrow);
}

addControls();
follow();
