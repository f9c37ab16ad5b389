"""The speed of `cardrl.advantages`, and of training against past selves."""

from functools import partial
from typing import Any

import numpy as np
import torch

import cardrl
from benchmarks.timing import Race, table
from cardrl_baselines import load_config
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.ranks import Ranks

SHAPES = ((32, 16, 2), (32, 256, 2), (128, 1024, 4), (512, 4096, 2))
PAST = 4
SETTLING = 30


def advantages() -> str:
    """On the seats and the rewards of random play in Kaboo."""

    def work(*arrays: Any) -> int:
        return cardrl.advantages(*arrays)[0].size

    rows = []
    for steps, tables, seats in SHAPES:
        batch = cardrl.batch("kaboo", tables, seed=0, num_players=seats, encoding="cards")
        batch.reset()
        played = [batch.step(batch.sample_actions())[2:] for _ in range(steps + 1)]
        actors, rewards, terminated = map(np.stack, zip(*played, strict=True))
        values = np.random.default_rng(0).random((steps, tables), np.float32)
        race = Race({"": partial(work, actors[:-1], values, rewards[1:], terminated[1:])}, 9)
        rows.append([f"{steps} by {tables:,}", str(seats), f"{race.rate('') / 1e6:.0f} million"])
    return table(["Steps by tables", "Seats", "Rows a second"], rows)


def past_selves() -> str:
    """The learner's steps a second, with four past selves in half of the games."""

    def work(learner: Learner) -> int:
        return learner.learn()[0]

    torch.set_num_threads(1)
    rows = []
    for game in cardrl.GAMES:
        config = load_config(game, {"steps": 1_000_000})
        plain = Learner(config, Ranks("cpu"))
        league = Learner(config.changed({"opponents": {"past": PAST, "share": 0.5}}), Ranks("cpu"))
        while league.run.progress < 0.3:  # By now every table has met the past selves.
            league.run.steps += work(league)
        entrants = {"plain": partial(work, plain), "league": partial(work, league)}
        changing = Race(entrants, 3, 0.2)
        for _ in range(SETTLING):  # The budget stands still, so the replaced selves leave.
            work(league)
        settled = Race(entrants, 7, 0.2)
        shares = [f"{race.ratio('league', 'plain'):.2f}" for race in (changing, settled)]
        rows.append([game, f"{settled.rate('plain'):,.0f}", *shares])
    return table(
        ["Game", "Plain self-play", "While replaced selves play on", "Once they have left"], rows
    )
