"""The figures in docs/master.md. Run `python -m benchmarks.skyjo_master [PART ...]`."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import cardrl
from benchmarks.strength import SEED, wins
from cardrl.checks import one_of
from cardrl.engine.jit import Array
from cardrl_baselines import load_config, train
from cardrl_baselines.exploit import exploit

GAMES, DEEP_GAMES, SMALL_GAMES = 20_000, 5_000, 2_000
RESPONSE_STEPS = 4_000_000
QUIET = {"evaluations": 0}


class Timed:
    """An agent, and the processor time that its decisions have taken."""

    def __init__(self, agent: Any) -> None:
        self.agent = cardrl.load_agent(agent, "skyjo")
        cardrl.evaluate("skyjo", self.agent, "random", 2, rounds=1)  # Compiling is not timed.
        self.seconds = 0.0

    def act(self, observations: Array, action_masks: Array) -> Any:
        started = time.process_time()
        actions = self.agent.act(observations, action_masks)
        self.seconds += time.process_time() - started
        return actions


def against_champion(agent: Any, games: int, num_players: int = 2) -> str:
    first, champion = Timed(agent), Timed("champion")
    result = cardrl.evaluate("skyjo", first, champion, games, seed=SEED, num_players=num_players)
    ratio = first.seconds / (champion.seconds / (num_players - 1))
    cost = f"{1000 * first.seconds / result.games:.1f} ms a game, {ratio:.2f} times champion's"
    return f"{wins(result)} of {result.games:,} games; {cost}"


def master() -> Iterator[str]:
    for num_players in (2, 4, 8):
        yield f"{num_players} seats: {against_champion('master', GAMES, num_players)}"


def deep() -> Iterator[str]:
    yield against_champion("master:deep", DEEP_GAMES)


def turn_limit() -> Iterator[str]:
    for n in (2, 4, 8):
        result = cardrl.evaluate(
            "skyjo", "master", "master", SMALL_GAMES // n, seed=SEED, num_players=n
        )
        rounds = round(result.games * result.rounds_per_game)
        yield f"{n} seats: {result.turn_limit_rate:.2%} of {rounds:,} rounds"


def options() -> Iterator[str]:
    """Against `expert`, whose strategy does not depend on what it was trained under."""
    changes: list[dict[str, Any]] = [{}, {"rounds": 1}, {"target": 50}, {"tie_doubles": False}]
    for rules in [*changes, {"opening_flips": "first_round"}, {"turn_limit": 8}]:
        result = cardrl.evaluate("skyjo", "master", "expert", SMALL_GAMES, seed=SEED, **rules)
        yield f"{rules}: {wins(result)}"


def td() -> Iterator[str]:
    """The `skyjo-td` config, on three training seeds."""
    with tempfile.TemporaryDirectory() as folder:
        train(load_config("skyjo-td", QUIET | {"steps": 1}), f"{folder}/compiling")
        for seed in (1, 2, 3):
            started = time.process_time()
            policy = train(load_config("skyjo-td", QUIET | {"seed": seed}), f"{folder}/{seed}")
            seconds = time.process_time() - started
            yield f"seed {seed}, {seconds:.0f} s: {against_champion(policy, GAMES)}"


def response(agent: str) -> Iterator[str]:
    """A best response by `td`. It starts from `master`, so it has only the flaws to learn."""
    changes = {"algorithm": "td", "start_from": "master", "steps": RESPONSE_STEPS, "seed": SEED}
    with tempfile.TemporaryDirectory() as folder:
        yield wins(exploit("skyjo", agent, {}, changes | QUIET, folder, GAMES))


PARTS = {
    "master": master,
    "deep": deep,
    "turn-limit": turn_limit,
    "options": options,
    "td": td,
    "exploit-master": lambda: response("master"),
    "exploit-champion": lambda: response("champion"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", type=lambda name: one_of("part", name, PARTS))
    for part in parser.parse_args().parts or PARTS:
        for line in PARTS[part]():
            print(f"{part}: {line}", flush=True)
