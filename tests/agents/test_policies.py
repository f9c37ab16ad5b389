"""What agents show of their thinking, what they may declare, and what is accepted as one."""

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO

import cardrl
from tests.helpers import KABOO_PASS, STORED, decisions

MODEL = STORED / "slot-policy-v1.zip"


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_a_policy_plays_its_largest_probability(game):
    agent, (rows, masks) = cardrl.load_agent("champion", game), decisions(game, tables=8)
    probabilities = agent.probabilities(rows, masks)
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert not probabilities[masks == 0].any()
    played = probabilities[np.arange(len(rows)), agent.act(rows, masks)]
    assert played == pytest.approx(probabilities.max(axis=1), abs=1e-5)


def test_a_policy_keeps_inside_a_mask_that_its_caller_has_narrowed():
    rows, masks = decisions("kaboo", steps=0, tables=4)
    masks[:] = np.arange(masks.shape[1]) == 6  # a guessed snap, and nothing else
    assert cardrl.load_agent("champion", "kaboo").act(rows, masks).tolist() == [6] * 4


@pytest.mark.parametrize(("name", "temperature"), [("champion", 3.0), ("expert", 1.0)])
def test_sampling_is_seeded_and_follows_the_probabilities(name, temperature):
    rows, masks = (np.tile(array[-1], (4000, 1)) for array in decisions("skyjo", 7, 1))
    first, again, other = (
        cardrl.load_agent(name, "skyjo", seed=seed, temperature=temperature) for seed in (1, 1, 2)
    )
    actions, expected = first.act(rows, masks), first.probabilities(rows[:1], masks[:1])[0]
    assert np.bincount(actions, minlength=26) / 4000 == pytest.approx(expected, abs=0.03)
    assert np.array_equal(actions, again.act(rows, masks))
    assert not np.array_equal(actions, other.act(rows, masks))


def test_a_temperature_needs_something_to_sample():
    with pytest.raises(cardrl.CardrlError, match="cannot sample"):
        cardrl.load_agent("greedy", "skyjo", temperature=1.0)


@pytest.mark.parametrize("name", ["random", "search:16"])
def test_a_loaded_agent_gives_one_result_for_one_seed(name):
    agent, other = (cardrl.load_agent(name, "kaboo", seed=seed) for seed in (0, 1))
    first, again, third = (
        cardrl.evaluate("kaboo", each, "expert", 10, seed=7) for each in (agent, agent, other)
    )
    assert first == again != third


class Snapper:
    """Snaps whatever it is offered, as one that was only ever offered right snaps would."""

    snap_prompts = "known"

    def act(self, observations, masks):
        polled = cardrl.env("kaboo").layout.read(observations, "table.phase")[:, 8] > 0
        assert (masks[polled].sum(axis=1) > 1).all()
        claims = KABOO_PASS + 1 + masks[:, KABOO_PASS + 1 :].argmax(axis=1)
        return np.where(
            polled, claims, cardrl.load_agent("greedy", "kaboo").act(observations, masks)
        )


def test_an_agent_that_declares_known_prompts_is_offered_only_those():
    result = cardrl.evaluate("kaboo", Snapper(), "greedy", 40)
    assert result.rules["snap_prompts"] == "all"
    assert result.habits["wrong_snaps"] == 0 < result.habits["snaps"]


@pytest.mark.parametrize(
    ("declared", "message"),
    [({"snap_prompts": "some"}, "unknown"), ({"memory": "none"}, "remember the cards")],
)
def test_a_wrong_declaration_is_refused(declared, message):
    with pytest.raises(cardrl.CardrlError, match=message):
        cardrl.load_agent(type("Agent", (Snapper,), declared)(), "kaboo")


def test_an_agent_may_delegate_its_methods():
    class Delegating:
        def __getattr__(self, name):
            return getattr(cardrl.load_agent("expert", "skyjo"), name)

    assert cardrl.evaluate("skyjo", Delegating(), "random", 2, rounds=1).win_rate == 1


@pytest.mark.slow
def test_a_masked_sb3_model_is_an_agent_and_its_file_needs_trust(cli):
    model, (rows, masks) = MaskablePPO.load(MODEL), decisions("kaboo", tables=2)
    agent = cardrl.load_agent(model, "kaboo")
    expected = model.predict(rows, action_masks=masks, deterministic=True)[0]
    assert np.array_equal(agent.act(rows, masks), expected)
    assert np.array_equal(agent.probabilities(rows, masks).argmax(axis=1), expected)
    words = ("eval", "kaboo", MODEL, "greedy", "--games", 2)
    assert "Stable-Baselines3" in cli(*words, status=2).err and cli(*words, "--trust-code").out
    with pytest.raises(cardrl.CardrlError, match="not trained on observations of skyjo"):
        cardrl.load_agent(model, "skyjo")
    with pytest.raises(cardrl.CardrlError, match="no action masks"):
        cardrl.load_agent(PPO("MlpPolicy", "cardrl/Kaboo-v0"), "kaboo")
