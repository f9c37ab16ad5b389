// The table that replays, notebooks and live games share. It draws frames, and knows no rule.

export const data = JSON.parse(document.getElementById("data").textContent);
export const seats = data.players.map((_, seat) => seat);
export const $ = (id) => document.getElementById(id);

const FLIGHT_MS = 380;
const PILES = { deck: "draw pile", held: "in hand", discard: "discard" };
const LAYOUTS = ["wide", "tall", "corner", "tower", "flow", "flow upright"]; // See table.css.
const CARD_PX = { small: 30, leastTap: 34, tap: 46, large: 50, most: 84 };
const NAME_LETTERS = { most: 20, alwaysShown: 8 };
const CONTROLS = "select, input, a, button:not(.spot)";
const spots = new Map();
const mats = [];
let shown = null;
let fitted = ""; // The sizes of the hands when the table was last fitted.

/** An element, such as el("p.note", {}, "text"). Strings become text, never markup. */
export function el(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const dot = (seat) => el(`span.dot.seat-${seat}`, {}, String(seat));
export const onHand = (place) => Boolean(place) && !(place in PILES);
export const spotAt = (place) => spots.get(place);

/** A name that begins as another does is shown from just before the two differ. */
function shortened(name) {
  const { most, alwaysShown } = NAME_LETTERS;
  const sharedWith = (other) => `${name}\0`.split("").findIndex((each, i) => each !== other[i]);
  const shared = Math.max(0, ...data.players.filter((other) => other !== name).map(sharedWith));
  const folders = name.slice(0, shared).search(/[^/\\]*$/);
  const start = shared < alwaysShown ? 0 : Math.max(folders, shared - alwaysShown + 2);
  const rest = start ? `…${name.slice(start)}` : name;
  return rest.length > most ? `${rest.slice(0, most - 8)}…${rest.slice(-6)}` : rest;
}

const names = data.players.map((name) => shortened(name) || "player");

/** What a seat is called. Players of the same name are told apart by their seats' numbers. */
function nameOf(seat) {
  const isShared = names.indexOf(names[seat]) !== names.lastIndexOf(names[seat]);
  return isShared ? `${names[seat]} ${seat}` : names[seat];
}

/** Words from Python, with each "player_0" as that seat's name, in its colour. */
export function sentence(text) {
  return text.split(/(player_\d(?:'s)?)/).map((part, i, parts) => {
    if (i % 2 === 0) return part;
    const [seat, owns] = [Number(part.match(/\d/)), part.endsWith("'s")];
    const begins = /[.?] $/.test(parts[i - 1]) || (i === 1 && !parts[0]);
    const you = (begins ? "You" : "you") + (owns ? "r" : "");
    const name = nameOf(seat) === "you" ? you : nameOf(seat) + (owns ? "'s" : "");
    return el(`bdi.who.seat-${seat}`, {}, name);
  });
}

export const plain = (text) => el("p", {}, sentence(text)).textContent;

/** Whole frames, from frames that hold only their changes. */
export function expand(changes) {
  let frame = { cells: {} };
  return changes.map((change) => {
    frame = { ...frame, ...change, cells: { ...frame.cells, ...change.cells } };
    return frame;
  });
}

export const focusedControl = () => document.activeElement?.closest(CONTROLS);

/**
 * Call `keys(key)` when a key is pressed. A focused menu keeps all keys, and any other focused
 * control keeps Space, Enter and the keys that `isKept`. Escape leaves the control.
 */
export function onKeys(keys, isKept = () => false) {
  addEventListener("keydown", (event) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (event.ctrlKey || event.metaKey || event.altKey || $("rules").open) return;
    const control = focusedControl();
    if (control && key === "Escape") return control.blur();
    if (control && (control.matches("select") || [" ", "Enter"].includes(key) || isKept(key))) {
      return;
    }
    const act = key === "r" ? () => $("rules").showModal() : keys(key);
    if (act || key === " ") event.preventDefault(); // Only Enter plays a card.
    act?.(event);
  });
}

function face({ colour, ink, rank, suit }) {
  const node = el("span.face", { ariaHidden: "true" }, el("span.rank", {}, rank));
  if (suit) node.append(el("span.suit", {}, suit), el("span.corner", {}, rank));
  Object.assign(node.style, { background: colour, color: ink });
  node.classList.toggle("suited", Boolean(suit));
  node.classList.toggle("long", rank.length > 2);
  return node;
}

function card([label, faceUp, seenBy]) {
  const look = data.cards[label];
  const byAll = seenBy.length === seats.length && seats.length > 2;
  const seen =
    seenBy && el("span.seen", {}, byAll ? el("span.all", {}, "all") : [...seenBy].map(dot));
  return el(faceUp && look ? "span.card.up" : "span.card.down", {}, look && face(look), seen);
}

function describe(cell) {
  if (!cell) return "empty";
  const [label, faceUp, seenBy] = cell;
  const seen = seenBy && `seen by ${[...seenBy].map((seat) => `player_${seat}`).join(" and ")}`;
  return [data.cards[label]?.name, !faceUp && "face down", seen].filter(Boolean).join(", ");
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
  const name = nameOf(seat);
  const cards = data.slots
    .flat()
    .map((slot) => spot(`${seat}.${slot}`, `player_${seat}'s slot ${slot}`, slot));
  mats[seat] = el(
    `section.mat.seat-${seat}`,
    { ariaLabel: name },
    el("h2", { title: data.players[seat] }, dot(seat), el("bdi", {}, name), el("span.gain")),
    el("p.note"),
    el("div.hand", {}, cards),
  );
  return mats[seat];
}

/** The rivals go clockwise from the reader's seat, which comes last. */
function layTable() {
  const [own, ...rivals] = seats.map((k) => mat(((data.seat ?? 0) + k) % seats.length));
  const piles = Object.entries(PILES).map(([place, name]) =>
    el("figure", {}, spot(place, name), el("figcaption", { id: `${place}-name` }, name)),
  );
  own.classList.add("own");
  $("felt").append(
    el(
      "div",
      { id: "table" },
      el("div.rivals", {}, rivals),
      el("div", { id: "piles" }, piles),
      own,
    ),
  );
  new ResizeObserver(fit).observe($("felt"));
}

/** Choose the layout with the largest cards. A reader's own stay large enough to tap. */
function fit() {
  const table = $("table");
  $("felt").classList.add("fitting");
  const isInside = (node) =>
    node.offsetLeft + node.offsetWidth <= table.clientWidth &&
    node.offsetTop + node.offsetHeight <= table.clientHeight;
  const fits = (layout, width, own) => {
    table.dataset.layout = layout;
    table.classList.toggle("crowded", width < CARD_PX.leastTap);
    table.style.setProperty("--w", `${width}px`);
    table.style.setProperty("--own", `${own}px`);
    for (const node of mats) {
      const size = node.matches(".own") ? own : width;
      node.classList.toggle("small", size < CARD_PX.small);
      node.classList.toggle("large", size >= CARD_PX.large);
    }
    return [...mats, $("piles")].every(isInside);
  };
  const tappable = (width) =>
    Math.min(2 * width, Math.max(width + 8, CARD_PX.leastTap), CARD_PX.tap);
  const ownFor = (width) => (data.seat === null ? width : Math.max(width, tappable(width)));
  const largest = (works, low, high = CARD_PX.most) => {
    const middle = Math.ceil((low + high) / 2);
    if (low >= high) return low;
    return works(middle) ? largest(works, middle, high) : largest(works, low, middle - 1);
  };
  const inUse = table.dataset.layout;
  let [layout, width] = [inUse, 0];
  for (const each of new Set([inUse || LAYOUTS[0], ...LAYOUTS])) {
    // The layout in use is favoured, so that the seats do not move about for a pixel or two.
    const needed = Math.floor(width * (layout === inUse ? 1.15 : 1)) + 1;
    const works = (tried) => tried <= CARD_PX.most && fits(each, tried, ownFor(tried));
    if (!width || works(needed)) [layout, width] = [each, largest(works, needed)];
  }
  const grown = () => largest((own) => own <= 2.6 * width && fits(layout, width, own), width);
  const own = data.seat === null ? width : grown();
  fits(layout, width, own);
  $("felt").classList.remove("fitting");
}

function explain() {
  const sample = (cell, ...words) => el("li", {}, el("span.sample", {}, card(cell)), ...words);
  const label = data.order[Math.floor(data.order.length / 2)];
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
  $("key").append(
    el(
      "ul.samples",
      {},
      (data.secrets || data.views?.[1]) &&
        sample([label, 0, ""], "Face down, but known in this view"),
      data.secrets &&
        sample(["", 0, "01"], el("span", {}, sentence("Seen by player_0 and player_1"))),
      el("li", {}, el("span.sample.marked", {}, card(["", 0, ""])), "Part of the last move"),
    ),
  );
}

/** A column for each seat, with its total and then the latest rounds first. */
function sheet({ scores, totals }) {
  const rounds = scores.map((each, i) => [`R${i + 1}`, each]).reverse();
  const rows = [["Total", totals], ...rounds].map(([name, each]) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, name),
      each.map((score) => el("td", {}, String(score))),
    ),
  );
  const heads = seats.map((seat) =>
    el(
      "th",
      { scope: "col", title: data.players[seat], ariaLabel: nameOf(seat) },
      dot(seat),
      seats.length === 2 && el("bdi", {}, nameOf(seat)),
    ),
  );
  const head = el("thead", {}, el("tr", {}, el("td"), heads));
  $("sheet").style.setProperty("--seats", seats.length);
  return el("table.sheet", {}, head, el("tbody", {}, rows));
}

/** Show each hand's dealt slots, and as many further rows and columns as it is using. */
function trimHands({ cells, marked }) {
  const sizes = seats.map((seat) => {
    const inUse = (slot) =>
      data.dealt.includes(slot) || cells[`${seat}.${slot}`] || marked.includes(`${seat}.${slot}`);
    const rows = 1 + data.slots.findLastIndex((row) => row.some(inUse));
    const columns = 1 + Math.max(...data.slots.map((row) => row.findLastIndex(inUse)));
    for (const [y, row] of data.slots.entries()) {
      for (const [x, slot] of row.entries()) {
        spots.get(`${seat}.${slot}`).hidden = y >= rows || x >= columns;
      }
    }
    mats[seat].style.setProperty("--rows", rows);
    mats[seat].style.setProperty("--columns", columns);
    return [rows, columns];
  });
  return String(sizes);
}

/** Draw a frame. With `moving`, its cards travel there from the frame before. */
export function draw(frame, moving = false) {
  for (const animation of $("felt").getAnimations({ subtree: true })) animation.finish();
  const before = new Map();
  for (const [place, node] of spots) {
    const cell = frame.cells[place];
    node.classList.toggle("marked", frame.marked.includes(place));
    before.set(place, node.firstChild.firstChild);
    if (shown && String(cell) === String(shown.cells[place])) continue;
    node.firstChild.replaceChildren(...(cell ? [card(cell)] : []));
    node.style.color = cell?.[1] ? (data.cards[cell[0]]?.ink ?? "") : "";
    node.ariaLabel = plain(`${node.dataset.name}: ${describe(cell)}`);
  }
  for (const [seat, node] of mats.entries()) {
    const score = frame.reveals ? frame.scores.at(-1)[seat] : null;
    node.classList.toggle("starred", frame.starred.includes(seat));
    const [total, ...rest] = frame.notes[seat].split(", ");
    const standing = rest.length > 1 && el("span.standing", {}, `${rest.shift()}, `);
    node
      .querySelector(".note")
      .replaceChildren(el("span", {}, total), el("span", {}, standing, rest));
    node.querySelector(".gain").textContent = score === null ? "" : score < 0 ? score : `+${score}`;
  }
  document.title = $("title").textContent = `${data.game}, round ${frame.round}`;
  $("status").replaceChildren(...sentence(frame.status));
  $("alert").textContent = frame.alert && plain(`Last turns: ${frame.alert}`);
  $("deck-name").textContent = `${PILES.deck} ${frame.deck}`;
  $("sheet").replaceChildren(sheet(frame));
  const sizes = trimHands(frame);
  if (sizes !== fitted) fit();
  fitted = sizes;
  if (moving && shown && !matchMedia("(prefers-reduced-motion)").matches) move(frame, before);
  shown = frame;
}

export function say(lines) {
  $("words").replaceChildren(...sentence(lines.join(" ")));
}

function move(frame, before) {
  const paths = [...frame.card_moves];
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

/**
 * Write each move's value on the card that it points at. Any but the `usual` use is named. The
 * moves come best first, and a card with room for only one of its values shows the `.first`.
 */
export function tag(moves, usual) {
  for (const node of spots.values()) node.querySelector(".tags").replaceChildren();
  for (const each of moves.filter(({ place }) => place)) {
    const isUnusual = onHand(each.place) && each.label !== usual;
    const verb = isUnusual && el("small", {}, each.label.split(" ").at(-1).toLowerCase());
    const node = el("span.tag", { title: plain(each.name) }, verb, each.value);
    const tags = spots.get(each.place).querySelector(".tags");
    const first = tags.querySelector(".first");
    if (!first || (each.played && !first.matches(".best"))) {
      first?.classList.remove("first");
      node.classList.add("first");
    }
    node.classList.toggle("best", Boolean(each.best));
    node.classList.toggle("played", Boolean(each.played));
    tags[isUnusual ? "append" : "prepend"](node);
  }
}

/** Add to the legend what a kind of tag means. */
export function explainTag(kind, meaning) {
  const sample = el(
    "span.sample",
    {},
    card(["", 0, ""]),
    el("span.tags", {}, el(`span.tag.first.${kind}`, {}, "50.0")),
  );
  $("key")
    .querySelector(".samples")
    .append(el("li", {}, sample, meaning));
}

layTable();
explain();
