// What a judge, or an agent, thinks of the moves of a replay.

import { $, data, dot, el, onHand, plain, seats, sentence, tag } from "./table.js";

const MOST_MISTAKES = 15;
const MOST_MOVES = 5;

/** Best first. */
function movesOf(decision) {
  return decision.values.map(([id, value]) => ({
    ...data.moves[id],
    value,
    best: value === decision.values[0][1],
    played: id === decision.played,
  }));
}

const when = ({ round, index }) => `Round ${round}, action ${index}`;
export const verdict = ({ seat, kind, loss }) => `player_${seat} ${kind}: −${loss}%.`;

export function mistakesIn(decisions) {
  return decisions
    .filter(({ loss }) => loss)
    .sort((a, b) => b.cost - a.cost)
    .slice(0, MOST_MISTAKES);
}

/** Under the table on a phone: the best move, the one played, and those that have no card to lie on. */
function showFigures(moves) {
  const figures = moves
    .filter((each, rank) => rank === 0 || each.played || !each.place)
    .map((each) => {
      const node = el("span.tag", {}, el("span", {}, plain(each.name)), `${each.value}%`);
      node.classList.toggle("best", each.best);
      node.classList.toggle("played", each.played);
      return node;
    });
  $("figures").replaceChildren(...figures);
}

/** Show the decision that is made at this frame, if this view has one. */
export function showDecision(decision, frame) {
  const moves = decision ? movesOf(decision) : [];
  const inOrder = moves.toSorted((a, b) => a.action - b.action);
  tag(moves, inOrder.find(({ place }) => onHand(place))?.label);
  showFigures(moves);
  const rows = moves
    .filter((each, rank) => rank < MOST_MOVES || each.played || !each.place)
    .map((each) =>
      el(
        "tr",
        {},
        el("td", {}, sentence(each.name), each.played && el("span.tag.played", {}, "played")),
        el("td", {}, each === moves[0] && el("span.tag.best", {}, "best")),
        el("td", {}, `${each.value}%`),
      ),
    );
  const unrated = frame.reveals ? "" : " This view has no figures for that choice.";
  const heading = decision
    ? `${when(decision)}, by player_${decision.seat}`
    : `${frame.status}.${unrated}`;
  $("decision").replaceChildren(
    el("p", {}, sentence(heading)),
    el("table.moves", {}, rows),
    el("p.loss", {}, decision?.loss && sentence(verdict(decision))),
  );
}

export function listMistakes(decisions, goTo) {
  const items = mistakesIn(decisions).map((each) => {
    const parts = [
      dot(each.seat),
      el("small.faint", {}, when(each)),
      el("b", {}, `−${each.loss}%`),
      el("p", {}, sentence(each.words)),
    ];
    const onclick = () => {
      goTo(each.frame);
      scrollTo(0, 0); // On a phone, the table is above the list.
    };
    return el("li", {}, el("button", { onclick }, parts));
  });
  const none = el("li.faint", {}, "None worth a mention.");
  $("mistakes").replaceChildren(...(items.length ? items : [none]));
}

function shape(tagName, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tagName);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** Each seat's chance to win after each of its moves, from what it knew. */
export function drawGraph(decisions, frames, goTo) {
  const x = (frame) => (100 * frame) / Math.max(frames.length - 1, 1);
  const y = (decision) => 100 - decision.values.find(([id]) => id === decision.played)[1];
  const plot = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });
  const marks = [];
  const mark = (node, left, top) => {
    Object.assign(node.style, { left: `${left}%`, top: `${top}%` });
    marks.push(node);
  };
  plot.append(shape("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }));
  for (const [i, frame] of frames.entries()) {
    if (frame.deals) plot.append(shape("path", { class: "grid", d: `M${x(i)} 0V100` }));
  }
  for (const seat of seats) {
    const own = decisions.filter((each) => each.seat === seat);
    const points = own.map((each) => [x(each.frame), y(each)]);
    if (!points.length) continue;
    // Each line carries its seat's number, so that colour is not all that tells them apart.
    mark(dot(seat), ...points[Math.floor((points.length * (seat + 1)) / (seats.length + 1))]);
    if (data.shares) points.push([100, 100 - 100 * data.shares[seat]]);
    plot.append(shape("polyline", { class: `seat-${seat}`, points: points.join(" ") }));
  }
  for (const each of mistakesIn(decisions)) {
    const title = plain(verdict(each));
    const onclick = () => goTo(each.frame);
    const button = el(`button.slip.seat-${each.seat}`, { title, onclick, tabIndex: -1 });
    mark(button, x(each.frame), y(each));
  }
  const caption = el("span.axis", {}, "Chance to win, 0 to 100%. ▼ is a mistake.");
  $("graph").replaceChildren(caption, plot, el("span", { id: "cursor" }), ...marks);
}
