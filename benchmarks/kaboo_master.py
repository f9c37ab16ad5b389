"""The figures on the page of Kaboo's master. Times are one core's."""

import argparse
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import cardrl
from benchmarks.strength import SEED, wins
from benchmarks.timing import table
from cardrl.agents.loading import AgentSpec
from cardrl.agents.master.kaboo.positions import as_known
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array, Record
from cardrl.engine.records import KINDS, NO_CARD
from cardrl.games.game import logged
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.state import NEVER, SLOTS, Event, Phase

WON = ["Agent", "Against", "Rules", "Games", "Won", "Wrong snaps a round"]


def _match(name: str, agent: AgentSpec, opponent: str, games: int, **rules: Any) -> list[str]:
    result = cardrl.evaluate("kaboo", agent, opponent, games, seed=SEED, progress=True, **rules)
    changes = " ".join(f"`{key}={value}`" for key, value in rules.items())
    wrong_snaps = f"{result.habits['wrong_snaps']:.3f}"
    row = [name, f"`{opponent}`", changes, f"{result.games:,}", wins(result), wrong_snaps]
    print(row, flush=True)
    return row


def targets() -> str:
    rows = [
        _match("`master`", "master", "champion", 20_000),
        _match("`master:deep`", "master:deep", "champion", 5_000),
        _match("`master`", "master", "champion", 20_000, num_players=4),
    ]
    return table(WON, rows)


def others() -> str:
    sampling = cardrl.load_agent("master", "kaboo", temperature=1.0)
    rows = [
        _match("`master`, sampled", sampling, "champion", 10_000),
        _match("`master`", "master", "champion", 5_000, scoring="tens"),
        _match("`master`", "master", "expert", 10_000),
        *(_match("`master`", "master", "champion", 1_500, num_players=n) for n in (3, 5, 6)),
    ]
    return table(WON, rows)


def cost() -> str:
    """Each agent against itself, in turns."""
    rows = []
    for n, games in ((2, 1000), (4, 400), (6, 120)):
        seconds, stalls = {"master": 0.0, "champion": 0.0}, []
        for lap, agent in enumerate(2 * list(seconds)):
            cardrl.evaluate("kaboo", agent, agent, 1, rounds=1)  # Compile first.
            started = time.process_time()
            result = cardrl.evaluate(
                "kaboo", agent, agent, games, seed=SEED + lap // 2, num_players=n
            )
            seconds[agent] += time.process_time() - started
            stalls += [result.turn_limit_rate] if agent == "master" else []
        ratio, game = seconds["master"] / seconds["champion"], 500 * seconds["master"] / games
        rows.append(
            [str(n), f"{2 * games:,}", f"{game:.1f} ms", f"{ratio:.2f}", f"{np.mean(stalls):.2%}"]
        )
    return table(["Players", "Games", "A game", "Times `champion`'s", "Rounds at the limit"], rows)


def _history(record: Record) -> tuple[Array, int]:
    """What the round's events say of the rival beyond the observation, and its hidden points."""
    rival, points, start = 1 - int(record["actor"]), record["points"], int(record["round_start"])
    cards = record["cards"][rival * SLOTS : (rival + 1) * SLOTS]
    hidden = cards[(cards["kind"] != NO_CARD) & (cards["seen_at"][:, 1 - rival] == NEVER)]
    known_since = [time for time in hidden["seen_at"][:, rival].tolist() if time != NEVER]
    # By kind: what it declined, threw away, gave up and did not snap, and that for each card held.
    counts, top = np.zeros((2, 4, KINDS), np.float32), 0
    for now, (event, seat, _, _, card) in enumerate(logged(record, start), start):
        weights = 1, sum(since <= now for since in known_since)
        if event == Event.DRAW and seat == rival:
            counts[:, 0, top] += weights
        if event in (Event.DEAL, Event.DISCARD, Event.REPLACE, Event.SNAP):
            top = card
            own = seat == rival and event in (Event.DISCARD, Event.REPLACE)
            counts[:, 1 + (event == Event.REPLACE) if own else 3, card] += weights
    return counts.ravel() / 2, int(points[hidden["kind"]].sum())


def _error_of_a_fit(inputs: Tensor, targets: Tensor, steps: int = 2000) -> float:
    """A small network's root mean square error on the last sixth, which it has not seen."""
    torch.manual_seed(0)
    layers = (
        nn.Linear(inputs.shape[1], 64),
        nn.ReLU(),
        nn.Linear(64, 64),
        nn.ReLU(),
        nn.Linear(64, 1),
    )
    network, seen = nn.Sequential(*layers), len(inputs) * 5 // 6
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 4e-3 * (1 - step / steps)
        batch = torch.randint(seen, (256,))
        optimiser.zero_grad()
        (8 * network(inputs[batch])[:, 0] - targets[batch]).square().mean().backward()
        optimiser.step()
    return float(
        (8 * network(inputs[seen:])[:, 0] - targets[seen:]).detach().square().mean().sqrt()
    )


def history(count: int = 2048, steps: int = 450) -> str:
    """How well the rival's hidden points can be told at the start of a turn, in self-play."""
    master, rows = cardrl.load_agent("master", "kaboo"), np.arange(count)
    tables = Tables.seeded(GAME, GAME.options.parse({}), SEED + rows.astype(np.uint64))
    tables.start(rows)
    observed, told = [], []
    for _ in range(steps):
        if len(turns := tables.copies(np.flatnonzero(tables.records["phase"] == Phase.TURN))):
            known = as_known(turns)[0]
            observed.append(np.hstack([known.table, known.seats.reshape(len(turns), -1)]))
            told += [_history(record) for record in turns]
        tables.move(rows, master.act(*tables.observe(rows, tables.actors(rows), "tracked")))
        tables.start(np.flatnonzero(tables.records["over"]))
    inputs = torch.from_numpy(np.concatenate(observed))
    events, hidden = (torch.from_numpy(np.array(part)).float() for part in zip(*told, strict=True))
    both = torch.cat([inputs, events], 1)
    errors = float(hidden.std()), _error_of_a_fit(inputs, hidden), _error_of_a_fit(both, hidden)
    header = ["Turns", "From nothing", "From the observation", "With the round's events"]
    return table(header, [[f"{len(hidden):,}", *(f"{error:.2f}" for error in errors)]])


PARTS = {part.__name__: part for part in (targets, others, cost, history)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.kaboo_master", description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="by default all")
    for part in parser.parse_args().part or PARTS:
        print(f"\n## {part}\n\n{PARTS[part]()}", flush=True)
