"""A new version of a game lives beside the old one."""

import dataclasses
import json
from pathlib import Path

import gymnasium
import pettingzoo
import pytest

import cardrl
from cardrl.checks import setting
from cardrl.envs.registration import register_envs
from cardrl.games import get_game, registry
from cardrl.games.skyjo.state import SkyjoOptions
from tests.helpers import played, started


@dataclasses.dataclass(frozen=True)
class HastyOptions(SkyjoOptions):
    """A changed rule that needs no new machine code: a round is half as long."""

    turn_limit: int = setting(6, "Turns per seat, of which half are played", between=(2, 100))

    def configure(self, table):
        super().configure(table)
        table["turn_limit"] = self.turn_limit // 2


V1 = dataclasses.replace(get_game("skyjo"), version=1, options=HastyOptions)
RULES = {"rounds": 1, "turn_limit": 6}


@pytest.fixture
def with_v1(monkeypatch):
    monkeypatch.setitem(registry._GAMES, "skyjo", dict(registry._GAMES["skyjo"]))
    registry.register("skyjo", 1, f"{__name__}:V1")
    yield
    gymnasium.registry.pop("cardrl/Skyjo-v1", None)


def turns(env):
    return played(env).view("player_0")["turns_played"]


def test_both_versions_play_and_the_bare_name_stays_version_0(with_v1):
    assert [turns(started(name, **RULES)) for name in ("skyjo", "skyjo-v0", "skyjo-v1")] == [
        12,
        12,
        6,
    ]
    assert cardrl.evaluate("skyjo-v1", "expert", "random", 4, **RULES).games == 4
    assert cardrl.GAMES == ("skyjo", "kaboo")
    with pytest.raises(cardrl.CardrlError, match="plays skyjo, not skyjo-v1"):
        cardrl.load_agent(cardrl.load_agent("greedy", "skyjo"), "skyjo-v1")
    with pytest.raises(cardrl.CardrlError, match="already registered"):
        registry.register("skyjo", 0, f"{__name__}:V1")

    register_envs("skyjo", 1)
    for version, left in enumerate((12, 6)):
        env = gymnasium.make(f"cardrl/Skyjo-v{version}", seat=0, **RULES)
        env.reset(seed=0)
        assert env.view()["turns_left"] == left
        if hasattr(pettingzoo, "make"):
            assert str(pettingzoo.make("aec", f"cardrl/skyjo-v{version}")) == f"skyjo_v{version}"


def test_a_replay_keeps_its_version(with_v1):
    for version, expected in enumerate((12, 6)):
        played(started(f"skyjo-v{version}", **RULES)).save_replay("game.json")
        stored = json.loads(Path("game.json").read_text())
        assert (stored["game"], stored["env_version"]) == ("skyjo", version)
        assert turns(cardrl.load_replay("game.json").play()) == expected
    del registry._GAMES["skyjo"][1]
    with pytest.raises(cardrl.CardrlError, match="skyjo-v1 needs a newer cardrl"):
        cardrl.load_replay("game.json")
