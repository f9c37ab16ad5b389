"""Readable playthroughs that pin each env version: moves, masks, observations and rewards.

A change here breaks the `-v0` promise. To write a game's file: python -m tests.games.test_golden
"""

import hashlib
import random

import pytest

from cardrl.render.story import Narrator
from tests.helpers import ROOT, is_over, legal, some_action, started

FOLDER = ROOT / "tests/golden"
PLAYTHROUGHS = {  # Kaboo's seeds are ones that reach every power, and a gift.
    "skyjo-v0": ("skyjo", 11, {"rounds": 2, "reward": "score"}),
    "kaboo-v0": ("kaboo", 1, {"num_players": 3, "rounds": 3}),
    "kaboo-v0-memory-none": ("kaboo", 13, {"rounds": 3, "memory": "none"}),
    "skyjo-v0-cards": ("skyjo", 11, {"target": 60, "turn_limit": 12, "encoding": "cards"}),
    "kaboo-v0-cards": ("kaboo", 1, {"num_players": 3, "rounds": 3, "encoding": "cards"}),
    "kaboo-v0-cards-memory-none": (
        "kaboo",
        13,
        {"rounds": 3, "memory": "none", "encoding": "cards"},
    ),
}


def playthrough(game, seed, rules):
    env = started(game, seed, **rules)
    narrator, move, rng = Narrator(env.table, None), 0, random.Random(0)
    lines = [f"{env.metadata['name']} {env.rules}", *narrator.news()]
    while not is_over(env):
        actions, move = legal(env), move + 1
        seen = b"".join(env.observe(agent)["observation"].tobytes() for agent in env.agents)
        action = some_action(env, rng)
        digest = hashlib.sha256(seen).hexdigest()[:8]
        lines.append(
            f"{move}. {env.agent_selection}: {env.action_name(action)}; "
            f"legal {sum(1 << a for a in actions):x}, observed {digest}"
        )
        env.step(action)
        lines += [f"    {line}".rstrip() for line in narrator.news()]
        if any(env.rewards.values()):
            lines.append(f"    rewards {list(env.rewards.values())}")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", PLAYTHROUGHS)
def test_the_playthrough_is_unchanged(name):
    assert playthrough(*PLAYTHROUGHS[name]) == (FOLDER / f"{name}.txt").read_text()


if __name__ == "__main__":
    for name, choice in PLAYTHROUGHS.items():
        if not (path := FOLDER / f"{name}.txt").exists():
            path.write_text(playthrough(*choice))
