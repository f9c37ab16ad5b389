"""The figures on the judge, and on mixed tables. Times are one core's."""

import argparse
import tempfile
import time
from collections import Counter
from typing import Any

import numpy as np

import cardrl
from benchmarks.strength import SEED, wins
from benchmarks.timing import table
from cardrl.agents.loading import AgentSpec
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.evaluation import review
from cardrl.evaluation.intervals import mean_interval, win_interval
from cardrl.evaluation.judge import Judge
from cardrl.evaluation.match import Match, play_matches, players_for
from cardrl.games.kaboo.state import HELD, SLOTS

SHORT_MATCH = 200
GAIN_MATCHES = (("champion", 2), ("champion", 4), ("expert", 2))
GAIN_GAMES = {"skyjo": (800, 240, 400), "kaboo": (3000, 1000, 1000)}
LADDER = ("random", "greedy", "expert", "champion")


class Erratic:
    """`expert`, with one move in twenty at random, wrong snaps among them."""

    def __init__(self, game: str) -> None:
        self.expert, self.random = (cardrl.load_agent(name, game) for name in ("expert", "random"))
        self.rng = np.random.default_rng(SEED)

    def act(self, observations: Array, masks: Array) -> Array:
        sound, wild = (agent.act(observations, masks) for agent in (self.expert, self.random))
        return np.where(self.rng.random(len(masks)) < 0.05, wild, sound)


class Backwards:
    """A bad judge: it peeks at the face-down cards, and is sure that high ones win."""

    value_unit = "win"

    def __init__(self, game: str) -> None:
        self.game = game

    def act(self, _observations: Array, masks: Array) -> Array:
        return np.asarray(masks.argmax(axis=1))

    def action_values(self, _observations: Array, masks: Array) -> Array:
        return np.full(masks.shape, 0.5)

    def win_probabilities(self, tables: Array) -> Array:
        n = tables["num_players"][0]
        if self.game == "skyjo":
            hands, held = tables["cards"][:, :n], tables["held"]
        else:
            kinds = tables["cards"]["kind"]
            hands, held = kinds[:, : SLOTS * n].reshape(-1, n, SLOTS), kinds[:, HELD]
        sums = np.einsum("tsc->ts", hands, dtype=np.int32)
        sums[np.arange(len(tables)), tables["actor"]] += held
        odds = np.exp(sums / 10)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _luck_row(name: str, judge: AgentSpec, games: int, **rules: Any) -> list[str]:
    """Mean luck, and how often a short match's adjusted interval holds the plain overall rate."""
    game = get_game(name)
    options = game.options.parse(rules)
    n, referee = options.num_players, Judge(judge, game, options)
    players = players_for([Erratic(name), "greedy"], game, options, False)
    match = Match(game, options, players, games // n, SEED, referee, grades_moves=False)
    (result,) = play_matches([match], 1, True)
    won = result.deal_win_rates
    luck = won - result.deal_adjusted_win_rates
    draws = np.random.default_rng(0).choice(won - luck, (10_000, SHORT_MATCH // n))
    low, high = np.array([mean_interval(draw) for draw in draws]).T
    ends = np.multiply(mean_interval(luck) or (), 100)
    return [
        " ".join([name, *(f"`{key}={value}`" for key, value in rules.items())]),
        referee.name,
        f"{games:,}",
        f"{won.mean():.1%}",
        f"{100 * luck.mean():+.2f} ({ends[0]:+.2f} to {ends[1]:+.2f})",
        f"{((low <= won.mean()) & (won.mean() <= high)).mean():.1%}",
        f"{won.var() / (won - luck).var():.2f}",
    ]


_LUCK = ["Game", "Judge", "Games", "Won", "Mean luck, in points", "Covered", "Gain"]


def bad(game: str, games: int = 100_000) -> str:
    return table(_LUCK, [_luck_row(game, Backwards(game), games)])


def bias(game: str, games: int = 100_000) -> str:
    """Short games, since `master` takes several times as long as the bad judge."""
    return table(_LUCK, [_luck_row(game, "master", games, rounds=1)])


def gain(game: str, games: int = 0) -> str:
    rows = []
    for (opponent, n), usual in zip(GAIN_MATCHES, GAIN_GAMES[game], strict=True):
        cardrl.evaluate(game, "master", opponent, 1, judge="master", rounds=1)  # Compile first.
        costs = []
        for judge in (None, "master"):
            started = time.process_time()
            result = cardrl.evaluate(
                game, "master", opponent, games or usual, seed=SEED, judge=judge, num_players=n
            )
            costs.append(1000 * (time.process_time() - started) / result.games)
        assert result.deal_adjusted_win_rates is not None
        rows.append(
            [
                f"{game}, `{opponent}`",
                str(n),
                f"{result.games:,}",
                wins(result),
                _percent(result.deal_adjusted_win_rates, 1),
                f"{result.luck_gain:.1f} " + "({:.1f} to {:.1f})".format(*_gain_interval(result)),
                f"{costs[0]:.1f} ms",
                f"{costs[1] - costs[0]:.1f} ms",
            ]
        )
    header = ["`master` against", "Players", "Games", "Won", "Adjusted", "Gain"]
    return table([*header, "A game", "Its judging"], rows)


def _gain_interval(result: cardrl.Result) -> Array:
    assert result.deal_adjusted_win_rates is not None
    draws = np.random.default_rng(0).integers(result.deals, size=(1000, result.deals))
    gains = result.deal_win_rates[draws].var(1) / result.deal_adjusted_win_rates[draws].var(1)
    return np.asarray(np.quantile(gains, [0.025, 0.975]))


def errors(game: str, games: int = 20) -> str:
    """Each agent against itself. Both games of a deal would be the same, so one is reviewed."""
    rows = []
    for agent in LADDER:
        with tempfile.TemporaryDirectory() as folder:
            cardrl.evaluate(game, agent, agent, 2 * games, seed=SEED, replays=folder)
            files = (f"{folder}/deal{deal:05}-seat0.json" for deal in range(games))
            each = [review(file).players[agent] for file in files]
        rates = np.array([one.error_rate for one in each])
        decisions = np.array([one.decisions / one.games for one in each])
        ratio = rates.sum() / decisions.sum()
        by_game = ratio + (rates - ratio * decisions) / decisions.mean()  # The delta method.
        kinds = sum((Counter(one.by_kind) for one in each), Counter[str]())
        figures = [_percent(rates, 0), f"{decisions.mean():.0f}", _percent(by_game, 2)]
        rows.append([f"`{agent}`", *figures, kinds.most_common(1)[0][0]])
    header = ["Error rate", "Decisions", "Loss per decision", "Costliest kind of mistake"]
    return table([game, *header], rows)


def mixed(game: str, games: int = 12_000) -> str:
    """A table's win rate, and how often the interval of a short match drawn from it holds that."""
    rows = []
    rng = np.random.default_rng(0)
    for opponents, orders in (["greedy", "expert", "expert"], 3), (["greedy"] * 3, 1):
        result = cardrl.evaluate(game, "expert", opponents, games, seed=SEED, num_players=4)
        # A match's deals take the orders in turn, so a short one's are drawn in the same way.
        turns = rng.integers(orders, size=(10_000, 1)) + np.arange(SHORT_MATCH // 4)
        deals = orders * rng.integers(result.deals // orders, size=turns.shape) + turns % orders
        draws = result.deal_win_rates[deals, None].repeat(4, axis=2)
        low, high = np.array([win_interval(draw) for draw in draws]).T
        covered = ((low <= result.win_rate) & (result.win_rate <= high)).mean()
        rows.append([result.opponent, f"{result.games:,}", wins(result), f"{covered:.1%}"])
    return table([f"{game}, `expert` against", "Games", "Won", "Covered"], rows)


def _percent(samples: Array, digits: int) -> str:
    low, high = np.multiply(mean_interval(samples) or (), 100)
    return f"{samples.mean():.{digits}%} ({low:.{digits}f} to {high:.{digits}f})"


PARTS = {part.__name__: part for part in (bad, bias, gain, errors, mixed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.judge", description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="by default all")
    parser.add_argument("--game", choices=cardrl.GAMES, action="append", help="by default both")
    parser.add_argument("--games", type=int, help="instead of each part's own number")
    given = parser.parse_args()
    for part in given.part or PARTS:
        for name in given.game or cardrl.GAMES:
            figures = PARTS[part](name, *([given.games] if given.games else []))
            print(f"\n## {part}\n\n{figures}", flush=True)
