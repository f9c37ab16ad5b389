// The table that replays, notebooks and live games share. It draws frames, and knows no rule.

export const data = JSON.parse(document.getElementById("data").textContent);
export const seats = data.players.map((_, seat) => seat);
export const $ = (id) => document.getElementById(id);

const FLIGHT_MS = 380;
const PILES = { deck: "draw pile", held: "in hand", discard: "discard" };
const spots = new Map();
const mats = [];
let shown = null;

/** An element, such as el("p.note", {}, "text"). Strings become text, never markup. */
export function el(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const percent = (hundredths) => (hundredths / 100).toFixed(1);
export const dot = (seat) => el(`span.dot.seat-${seat}`, {}, String(seat));
export const onHand = (place) => Boolean(place) && !(place in PILES);
export const bestFirst = (moves) =>
  moves.toSorted((a, b) => b.value - a.value || b.played - a.played);
export const spotAt = (place) => spots.get(place);

/** A sentence, with each player's name in that seat's colour. */
export function sentence(text) {
  return text
    .split(/player_(\d)/)
    .map((part, i) => (i % 2 ? el(`b.who.seat-${part}`, {}, `player_${part}`) : part));
}

/** Whole frames, from frames that hold only their changes. */
export function expand(changes) {
  let frame = { cells: {} };
  return changes.map((change) => {
    frame = { ...frame, ...change, cells: { ...frame.cells, ...change.cells } };
    return frame;
  });
}

/** Call `keys[key]` when it is pressed, unless a form control or the rules need the key. */
export function onKeys(keys) {
  addEventListener("keydown", (event) => {
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    const presses = event.key === " " && event.target.matches("button, [type=checkbox]");
    if (modified || presses || $("rules").open || event.target.matches("select")) return;
    const act = keys(event.key.length === 1 ? event.key.toLowerCase() : event.key);
    if (!act) return;
    event.preventDefault();
    act(event);
  });
}

function card([label, faceUp, seenBy]) {
  const look = data.cards[label];
  const face = look ? el("span.face", { ariaHidden: "true" }, label) : null;
  face?.style.setProperty("background", look.colour);
  face?.style.setProperty("color", look.ink);
  face?.classList.toggle("long", label.length > 2);
  const byAll = seenBy.length === seats.length && seats.length > 2;
  const seen =
    seenBy && el("span.seen", {}, byAll ? el("span.all", {}, "all") : [...seenBy].map(dot));
  return el(faceUp && look ? "span.card.up" : "span.card.down", {}, face, seen);
}

function describe(cell) {
  if (!cell) return "empty";
  const [label, faceUp, seenBy] = cell;
  const seen = seenBy && `seen by ${[...seenBy].map((seat) => `player_${seat}`).join(" and ")}`;
  return [label, !faceUp && "face down", seen].filter(Boolean).join(", ");
}

function spot(place, name, number = null) {
  const node = el("button.spot", { type: "button", disabled: true }, el("span.lies"));
  if (number !== null) node.append(el("span.number", {}, String(number)));
  node.append(el("span.tags"));
  Object.assign(node.dataset, { place, name });
  spots.set(place, node);
  return node;
}

function mat(seat) {
  const name = data.players[seat];
  const cards = data.slots
    .flat()
    .map((slot) => spot(`${seat}.${slot}`, `player_${seat}'s slot ${slot}`, slot));
  mats[seat] = el(
    `section.mat.seat-${seat}`,
    { ariaLabel: `player_${seat}` },
    el("h2", { title: name }, dot(seat), el("bdi", {}, name || `player_${seat}`), el("span.gain")),
    el("p.note"),
    el("div.hand", {}, cards),
  );
  return mats[seat];
}

/** Seats go clockwise from the reader's, which is at the bottom right. */
function layTable() {
  const around = seats.map((k) => mat(((data.seat ?? 0) + k) % seats.length));
  const across = Math.ceil(seats.length / 2);
  const piles = Object.entries(PILES).map(([place, name]) =>
    el("figure", {}, spot(place, name), el("figcaption", { id: `${place}-name` }, name)),
  );
  const table = el(
    "div.table",
    { id: "table" },
    el("div.far", {}, around.slice(across)),
    el("div.piles", {}, piles),
    el("div.near", {}, around.slice(0, across)),
  );
  table.classList.toggle("pair", seats.length === 2);
  table.classList.toggle("crowd", seats.length > 6);
  around[0].classList.add("own");
  for (const [k, node] of around.entries()) node.style.setProperty("--order", k);
  const rivalRows = Math.ceil((seats.length - 1) / (data.slots.length > 2 ? 4 : 2));
  const rivalsAcross = Math.ceil((seats.length - 1) / rivalRows);
  const shape = { across, rivalRows, rivalsAcross, columns: data.slots[0].length };
  for (const [name, count] of Object.entries(shape)) table.style.setProperty(`--${name}`, count);
  $("felt").append(table);
}

function explain() {
  const sample = (cell, ...words) => el("li", {}, el("span.sample", {}, card(cell)), ...words);
  const label = data.order[6];
  $("rules").append(
    el("h2", {}, `How to play ${data.game}`),
    ...data.rules.map((paragraph) => el("p", {}, paragraph)),
    el(
      "ul.samples.values",
      {},
      data.order.map((each) => sample([each, 1, ""], data.cards[each].meaning)),
    ),
  );
  $("open-rules").onclick = () => $("rules").showModal();
  $("close-rules").onclick = () => $("rules").close();
  if (data.secrets)
    $("status").after(el("p.faint.keys", {}, dot(0), " on a card: player_0 has seen it"));
  $("key").append(
    el(
      "ul.samples",
      {},
      (data.secrets || data.views?.[1]) &&
        sample([label, 0, ""], "Face down, but known in this view"),
      data.secrets && sample(["", 0, "01"], "Seen by player_0 and player_1"),
      el("li", {}, el("span.sample.marked", {}, card(["", 0, ""])), "Part of the last move"),
    ),
  );
}

export function sheet({ scores, totals }) {
  const row = (heading, cells) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, heading),
      cells.map((cell) => el("td", {}, String(cell))),
    );
  const names = seats.map((seat) => el("th", { scope: "col" }, dot(seat)));
  return el(
    "table.sheet",
    {},
    el("thead", {}, el("tr", {}, el("th", {}, "Round"), names)),
    el(
      "tbody",
      {},
      scores.map((each, i) => row(String(i + 1), each)),
    ),
    el("tfoot", {}, row("Total", totals)),
  );
}

/** Leave out the last rows while nobody has a card in them. */
function fitRows({ cells, marked }) {
  const places = data.slots.map((row) =>
    seats.flatMap((seat) => row.map((slot) => `${seat}.${slot}`)),
  );
  const rows =
    1 + places.findLastIndex((row, i) => !i || row.some((at) => cells[at] || marked.includes(at)));
  for (const [i, row] of places.entries())
    for (const place of row) spots.get(place).hidden = i >= rows;
  $("table").style.setProperty("--rows", rows);
}

/** Draw a frame. With `moving`, its cards travel there from the frame before. */
export function draw(frame, moving = false) {
  for (const animation of $("felt").getAnimations({ subtree: true })) animation.finish();
  fitRows(frame);
  const before = new Map();
  for (const [place, node] of spots) {
    const cell = frame.cells[place];
    node.classList.toggle("marked", frame.marked.includes(place));
    before.set(place, node.firstChild.firstChild);
    if (shown && String(cell) === String(shown.cells[place])) continue;
    node.firstChild.replaceChildren(...(cell ? [card(cell)] : []));
    node.style.color = cell?.[1] ? (data.cards[cell[0]]?.ink ?? "") : "";
    node.ariaLabel = `${node.dataset.name}: ${describe(cell)}`;
  }
  for (const [seat, node] of mats.entries()) {
    const score = frame.reveals ? frame.scores.at(-1)[seat] : null;
    node.classList.toggle("starred", frame.starred.includes(seat));
    node.querySelector(".note").textContent = frame.notes[seat];
    node.querySelector(".gain").textContent = score === null ? "" : score < 0 ? score : `+${score}`;
  }
  document.title = $("title").textContent = `${data.game}, round ${frame.round}`;
  $("status").replaceChildren(...sentence(frame.status));
  $("deck-name").textContent = `${PILES.deck} ${frame.deck}`;
  $("sheet").replaceChildren(sheet(frame));
  if (moving && shown && !matchMedia("(prefers-reduced-motion)").matches) move(frame, before);
  shown = frame;
}

export function say(lines) {
  $("words").replaceChildren(...sentence(lines.join(" ")));
}

function move(frame, before) {
  const paths = [...frame.flights];
  for (const [place, node] of spots) {
    const [now, then] = [frame.cells[place], shown.cells[place]];
    if (!now || place === "deck" || paths.some(([, to]) => to === place)) continue;
    if (frame.deals || (!then && onHand(place))) paths.push(["deck", place]);
    else if (then && !then[1] && now[1]) {
      node.firstChild.animate({ transform: ["rotateY(90deg)", "none"] }, FLIGHT_MS);
    }
  }
  // The old top card stays in sight until the new one lands on it.
  if (paths.some(([, to]) => to === "discard") && !frame.deals) {
    ghost(before.get("discard"), "discard", { zIndex: [0, 0] });
  }
  for (const [i, [from, to]] of paths.entries()) {
    const [start, end] = [from, to].map((place) => spots.get(place).getBoundingClientRect());
    const [x, y, scale] = [start.x - end.x, start.y - end.y, start.width / end.width];
    const transform =
      from === to
        ? ["none", "translateY(-25%) rotate(-8deg)", "none"]
        : [`translate(${x}px, ${y}px) scale(${scale})`, "none"];
    const path = { transform, zIndex: [3, 3] };
    const stays = frame.cells[to] && !paths.slice(i + 1).some(([, later]) => later === to);
    if (stays) spots.get(to).firstChild.animate(path, { duration: FLIGHT_MS, easing: "ease" });
    else ghost(before.get(from), to, path);
  }
}

/** Animate a copy of a card that is gone, or covered, once it has arrived. */
function ghost(original, place, path) {
  if (!original) return;
  const copy = el("span.lies", {}, original.cloneNode(true));
  spots.get(place).append(copy);
  copy.animate(path, { duration: FLIGHT_MS, easing: "ease" }).onfinish = () => copy.remove();
}

/** Write each move's value on the card that it points at. A card's second use is named. */
export function tag(moves) {
  for (const node of spots.values()) node.querySelector(".tags").replaceChildren();
  const best = Math.max(...moves.map(({ value }) => value));
  const usual = moves.find(({ place }) => onHand(place))?.label;
  for (const each of moves.filter(({ place }) => place)) {
    const second = onHand(each.place) && each.label !== usual;
    const verb = second && el("small", {}, each.name.split(" ")[0]);
    const node = el("span.tag", {}, verb, percent(each.value));
    node.classList.toggle("best", each.value === best);
    node.classList.toggle("played", Boolean(each.played));
    spots.get(each.place).querySelector(".tags").append(node);
  }
}

layTable();
explain();
