"""The shipped policies. Their strength is measured by the benchmarks."""

import pytest
import torch

import cardrl
from cardrl_baselines import load_config
from cardrl_baselines.exploit import exploit
from cardrl_baselines.policy import CHAMPIONS
from tests.helpers import EVERY_TABLE


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_a_champion_is_small_and_fits_its_config(game):
    champion, config = cardrl.load_agent("Champion", game), load_config(f"{game}-champion")
    assert (CHAMPIONS / f"{game}.safetensors").stat().st_size <= 5_000_000
    assert champion.network.settings == config.network
    assert champion.rules | {"reward": "score"} == config.tables()[0].as_dict()


@pytest.mark.parametrize(("game", "n"), EVERY_TABLE)
def test_a_champion_plays_every_table_size_sensibly(game, n):
    result = cardrl.evaluate(game, "champion", "greedy", 48, num_players=n, rounds=2)
    assert result.agent == "champion" and result.score_margin > 0


def test_a_best_response_can_start_from_the_champion():
    changes = {"start_from": "champion", "steps": 1, "evaluations": 0, "ppo.tables": 4}
    result = exploit("kaboo", "champion", {}, changes | {"ppo.learning_rate": 0.0}, "run", 4)
    started, champion = (cardrl.load_agent(spec, "kaboo") for spec in ("run", "champion"))
    assert all(map(torch.equal, started.network.parameters(), champion.network.parameters()))
    assert result.win_rate == 0.5
