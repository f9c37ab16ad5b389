"""A dataset against the env loop, row for row."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cardrl
from tests.helpers import STORED, ByExpert, is_over, played, some_action, started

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

    steps = zip(replay.steps(**kind), [*replay.actions, None], strict=True)
    for move, (env, action) in enumerate(steps):
        for agent, row in waiting.items():
            row["reward"] += np.float32(env.rewards[agent])
        for agent in env.agents if is_over(env) else [env.agent_selection]:
            complete(env, agent)
        if action is not None:
            facts = {"action": action, "reward": 0, "game": number, "seat": int(agent[-1])}
            facts |= {"move": move, "truncated": False}
            rows.append(waiting.setdefault(agent, env.observe(agent) | facts))
    rows = sorted((row for row in rows if "terminated" in row), key=lambda row: row["seat"])
    for last in {row["seat"]: row for row in rows}.values():
        last["truncated"] = not replay.result["finished"]
    return rows


@pytest.mark.parametrize(("game", "encoding", "memory"), KINDS)
def test_a_dataset_is_the_env_loop_row_for_row(game, encoding, memory, monkeypatch):
    monkeypatch.setattr("cardrl.evaluation.dataset.TABLES_AT_ONCE", 2)
    stacked = {"decks": [[], ["5", "5", "5"]], "totals": [3, 0, 9]}
    reward = "win" if encoding == "cards" else "score"
    for number, (limit, setup) in enumerate([(999, None), (999, stacked), (17, None), (0, None)]):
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
    assert (
        data.observation.dtype == rows[0]["observation"].dtype
        and len(rows[0]) == 11
        and data.truncated.any()
    )
    for name in rows[0]:
        assert np.array_equal(getattr(data, name), [row[name] for row in rows]), name


@pytest.mark.parametrize(("game", "encoding", "memory"), KINDS[1:3])
def test_a_dataset_joins_transitions_as_self_play_does(game, encoding, memory):
    rules = SHORT | {"num_players": 3, "reward": "score"}
    kind = {"encoding": encoding} | ({"memory": memory} if game == "kaboo" else {})
    tables = cardrl.SelfPlay(game, 1, transitions=True, **rules | kind)
    step = tables.reset(seed=0)
    env = started(game, int(tables.tables.records["seed"][0]), **rules)
    rng = random.Random(0)
    joined = []
    while not is_over(env):
        env.step(action := some_action(env, rng))
        step = tables.step(np.array([action]))
        joined.append(step.transitions._asdict())
    expected = {name: np.concatenate([each[name] for each in joined]) for name in joined[0]}
    order = np.argsort(expected["seat"], kind="stable")
    data = cardrl.dataset(env.table.record(), **kind)
    assert data.reward.any() and data.terminated.sum() == 3
    for name in expected.keys() - {"env"}:
        assert np.array_equal(getattr(data, name), expected[name][order]), name


def test_a_file_of_version_1_opens_and_has_the_same_rows_in_the_order_played():
    data = cardrl.dataset(STORED / "kaboo-v1.json", encoding="cards")
    with np.load(STORED / "dataset-v1.npz", allow_pickle=False) as file:
        assert json.loads(str(file["about"]))["version"] == 1 and len(file.files) == 10
        order = np.lexsort((file["seat"], file["game"]))
        assert np.array_equal(order, data.move)
        for name in set(file.files) - {"about"}:
            assert np.array_equal(file[name][order], getattr(data, name)), name


def test_a_game_is_kept_once_with_every_seat_that_the_player_held(cli):
    for folder in ("a", "b"):
        cardrl.evaluate("skyjo", "expert", ByExpert("skyjo"), 6, replays=folder, **SHORT)
    with pytest.warns(UserWarning, match="dropped 9 of 12 replays"):
        data = cardrl.dataset(["a", "b"], player="expert")
    once = cardrl.dataset(sorted(Path("a").glob("*-seat0.json")))
    assert (data.about["duplicates"], data.about["replays"]) == (9, once.about["replays"])
    assert np.array_equal(data.observation, once.observation) and data.terminated.sum() == 6
    printed = cli("dataset", "a", "--out", "rows.npz")
    assert "from 3 games" in printed.out and "dropped 3 of 6" in printed.err


def test_the_command_has_no_file_while_it_compresses_and_keeps_a_faster_ones(cli, monkeypatch):
    played(started("skyjo", **SHORT)).save_replay("game.json")
    compress = np.savez_compressed

    def slowly(*arguments, **arrays):
        assert not list(Path("out").iterdir())
        Path("out/rows.npz").write_text("the faster one's")
        compress(*arguments, **arrays)

    monkeypatch.setattr(np, "savez_compressed", slowly)
    assert "already exists" in cli("dataset", "game.json", "--out", "out/rows.npz", status=2).err
    assert [file.read_text() for file in Path("out").iterdir()] == ["the faster one's"]


def test_a_dataset_that_cannot_fit_is_refused_before_all_its_replays_are_read(monkeypatch):
    cardrl.evaluate("skyjo", "greedy", "expert", 100, replays="games", **SHORT)
    Path("games/last.json").write_text("damaged")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**6))
    with pytest.raises(cardrl.CardrlError, match="rows would need"):
        cardrl.dataset("games")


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
        assert json.loads(str(file["about"]))["version"] == 2 and len(file.files) == 12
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
    refused("three.json is skyjo for 3 players .*, but good.json", "good.json", "three.json")
    started("skyjo", reward="score").save_replay("score.json")
    refused("reward='score', but good.json .* reward='win'", "good.json", "score.json")
    refused("only: player_0, player_1", "good.json", player="me")
    refused("skyjo memory", "good.json", memory="none")
    refused("at least one")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    refused("rows would need", "good.json")
