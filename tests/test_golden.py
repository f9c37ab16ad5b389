"""Readable playthroughs that pin each env version: moves, masks, observations and rewards.

A change here means a new env version. To write a new version's file: python -m tests.test_golden
"""

import hashlib
from pathlib import Path

import pytest

from cardrl.render.story import Narrator
from tests.helpers import is_over, legal, started
from tests.reference.chance import below

FOLDER = Path(__file__).with_name("golden")
PLAYTHROUGHS = {
    "skyjo-v0": ("skyjo", {"rounds": 2, "reward": "score"}),
    "kaboo-v0": ("kaboo", {"num_players": 3, "rounds": 2}),
    "kaboo-v0-memory-none": ("kaboo", {"rounds": 2, "memory": "none"}),
}


def playthrough(game, rules):
    env = started(game, seed=11, **rules)
    narrator, move = Narrator(env, None), 0
    lines = [f"{env.metadata['name']} {env.rules}", *narrator.news()]
    while not is_over(env):
        actions, move = legal(env), move + 1
        seen = b"".join(env.observe(agent)["observation"].tobytes() for agent in env.agents)
        # Lean to the first action, which draws or passes, so that rounds last.
        action = actions[
            below(1, move, len(actions)) if below(2, move, 3) == 0 or game == "skyjo" else 0
        ]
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
    for name, (game, rules) in PLAYTHROUGHS.items():
        if not (path := FOLDER / f"{name}.txt").exists():
            path.write_text(playthrough(game, rules))
