"""A dataset against the env loop, row for row."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cardrl
from tests.helpers import ByExpert, is_over, played, started

SHORT = {"rounds": 2, "turn_limit": 4}
KINDS = [
    (game, encoding, memory)
    for game, memories in (("skyjo", ["tracked"]), ("kaboo", ["tracked", "none"]))
    for encoding in ("features", "cards")
    for memory in memories
]


def by_the_env_loop(replay, number, **kind):
    rows, waiting = [], {}

    def complete(env, agent):
        if row := waiting.pop(agent, None):
            seen = env.observe(agent)
            row["next_observation"], row["terminated"] = seen["observation"], is_over(env)
            row["next_action_mask"] = seen["action_mask"] | is_over(env)

    for env, action in zip(replay.steps(**kind), [*replay.actions, None], strict=True):
        for agent, row in waiting.items():
            row["reward"] += np.float32(env.rewards[agent])
        for agent in env.agents if is_over(env) else [env.agent_selection]:
            complete(env, agent)
        if action is not None:
            facts = {"action": action, "reward": 0, "game": number, "seat": int(agent[-1])}
            rows.append(waiting.setdefault(agent, env.observe(agent) | facts))
    return [row for row in rows if "terminated" in row]


@pytest.mark.parametrize(("game", "encoding", "memory"), KINDS)
def test_a_dataset_is_the_env_loop_row_for_row(game, encoding, memory, monkeypatch):
    monkeypatch.setattr("cardrl.evaluation.dataset.TABLES_AT_ONCE", 2)
    stacked = {"decks": [[], ["5", "5", "5"]], "totals": [3, 0, 9]}
    for number, (limit, setup, reward) in enumerate(
        [(999, None, "win"), (999, stacked, "score"), (17, None, "win"), (0, None, "win")]
    ):
        env = started(game, number, num_players=3, reward=reward, **SHORT)
        env.reset(options=setup)
        played(env, limit=limit).save_replay(f"games/{number}.json")
    data = cardrl.dataset("games", encoding=encoding, memory=memory)
    rows = [
        row
        for number, path in enumerate(sorted(Path("games").iterdir()))
        for row in by_the_env_loop(
            cardrl.load_replay(path), number, encoding=encoding, memory=memory
        )
    ]
    assert len(rows) == len(data) and data.terminated.sum() == 6 and data.reward.any()
    assert data.observation.dtype == rows[0]["observation"].dtype and len(rows[0]) == 9
    for name in rows[0]:
        assert np.array_equal(getattr(data, name), [row[name] for row in rows]), name


def test_a_players_rows_have_the_judges_values():
    cardrl.evaluate("kaboo", "greedy", "expert", 4, replays="games", snap_prompts="known")
    judge, files = ByExpert("kaboo"), sorted(Path("games").iterdir())
    everyone = cardrl.dataset([cardrl.load_replay(files[0]), *files[1:]])
    data = cardrl.dataset("games", "greedy", judge)
    own = everyone.seat == everyone.game % 2
    assert everyone.action_values is None and 0 < len(data) == own.sum()
    assert np.array_equal(data.next_observation, everyone.next_observation[own])
    assert np.array_equal(
        data.action, cardrl.load_agent("greedy", "kaboo").act(data.observation, data.action_mask)
    )
    values = judge.action_values(data.observation, data.action_mask).clip(0, 1)
    assert data.action_values == pytest.approx(np.where(data.action_mask, values, -np.inf))


def test_the_command_writes_a_plain_file_and_replaces_none(cli):
    cardrl.evaluate("skyjo", "greedy", "expert", 2, replays="games", **SHORT)
    words = ("dataset", "games", "--encoding", "cards", "--player", "expert", "--out", "rows")
    cli(*words)
    with np.load("rows", allow_pickle=False) as file:
        expected = cardrl.dataset("games", "expert", encoding="cards")
        assert json.loads(str(file["about"]))["version"] == 1 and len(file.files) == 10
        for name in set(file.files) - {"about"}:
            assert np.array_equal(file[name], getattr(expected, name))
    assert "--force" in cli(*words, status=2).err and cli(*words, "--force").out
    assert "input" in cli(*words[:-1], "games/deal00000-seat0.json", "--force", status=2).err


def test_what_cannot_be_a_dataset_is_refused_by_name(monkeypatch):
    def refused(message, *replays, **arguments):
        with pytest.raises(cardrl.CardrlError, match=message):
            cardrl.dataset(list(replays), **arguments)

    for name, n in (("good.json", 2), ("three.json", 3)):
        played(started("skyjo", num_players=n, **SHORT)).save_replay(name)
    text = Path("good.json").read_text()
    for old, new, fault in (
        ('"actions": [', '"actions": [0, ', "move 1"),
        ('"seed": 0', '"seed": 1', "(the result|move)"),
        ('"totals": [', '"totals": [1', "the result"),
    ):
        Path("bad.json").write_text(text.replace(old, new))
        refused(f"^bad.json: {fault}", "good.json", "bad.json")
    refused("three.json is skyjo for 3 players, but good.json", "good.json", "three.json")
    refused("only: player_0, player_1", "good.json", player="me")
    refused("skyjo memory", "good.json", memory="none")
    refused("at least one")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    refused("rows would need", "good.json")
