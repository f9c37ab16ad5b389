import re
from collections import UserDict, UserList
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cardrl
from cardrl import CardrlError
from cardrl.common import memory
from cardrl.common.settings import flattened
from cardrl_baselines import Config, load_config
from cardrl_baselines.runs.config_files import shipped_configs
from cardrl_baselines.runs.other_names import DQN_NAMES, PPO_NAMES
from tests.baselines.settings_table import other_name_rows
from tests.helpers import ROOT, STORED, junk, reusing_the_folder

KABOO = load_config("kaboo")
KEYS = [*KABOO.as_dict(), *flattened(KABOO.as_dict())]


def written(text, encoding="utf-8"):
    Path("mine.toml").write_bytes(text.encode(encoding))
    return "mine.toml"


@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_config_loads_and_round_trips(name):
    config = load_config(name.upper())
    assert load_config(written(config.as_toml())) == config


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_reads_however_it_was_saved(encoding):
    text = KABOO.as_toml().replace('"kaboo"', '"Kaboo"').replace("[ppo]\ntables", "[PPO]\nTables")
    path = written(text.replace("\n", "\r\n"), encoding)
    assert load_config(path) == KABOO
    assert load_config(path, {"ppo.tables": 7}).ppo.tables == 7


def test_one_budget_replaces_the_other():
    config = load_config("skyjo", {"steps": 5})
    assert (config.seconds, config.steps, config.changed({"seconds": 2}).steps) == (None, 5, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('game = "sky', "not a TOML config"),
        ("seconds = 1", "must name its game"),
        ('game = "skyjo"', "needs a budget"),
        ('version = 3\nnovelty = 1\ngame = "skyjo"', "newer cardrl"),
        ('game = "skyjo"\nsecond = 1', "Did you mean 'seconds'"),
        ('game = "skyjo"\nseconds = nan', "seconds must be a number"),
        ('game = "skyjo"\nseconds = 1\nppo = 3', r"table of \[ppo\]"),
        ('game = "skyjo"\nseconds = 1\n[rules]\nsnapping = false', "unknown option"),
        ('game = "kaboo"\nseconds = 1\ntable_sizes = [2, 7]', "2 to 6"),
        ('game = "kaboo"\nseconds = 1\n[network]\nmemory_width = 4', "memory"),
        ('game = "kaboo"\nseconds = 1\n[ppo]\ntables = 60000\nhorizon = 4000', "at most"),
        ('game = "kaboo"\nsteps = 1\nalgorithm = "dqn"', "unknown algorithm"),
        ('game = "kaboo"\nsteps = 1\nalgorithm = "q"\n[ppo]\nclip = 0.1', "does not read"),
        ('game = "kaboo"\nsteps = 1\n[network]\nfactory = "Net"', "file.py:Name"),
        ('game = "kaboo"\nsteps = 1\n[network]\nfactory = "a:B"\nwidth = 8', "arguments"),
        ('game = "kaboo"\nsteps = 1\n[reward]\nepisode = "game"\nwinning = 1', "no estimate"),
        ("#" * 2**21, "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_config_is_refused(text, message):
    with pytest.raises(CardrlError, match=message):
        load_config(written(text))


def test_rules_reward_says_what_is_paid():
    assert KABOO.rules["reward"] == "score"
    assert KABOO.changed({"reward.episode": "game"}).rules["reward"] == "win"
    with pytest.raises(CardrlError, match=r"reward\.episode"):
        load_config("kaboo", {"rules.reward": "win"})


def test_tables_merge_and_none_resets_one():
    merged = load_config("kaboo", {"ppo": {"tables": 64}, "rules": {"points": {"KB": -5}}})
    assert merged == KABOO.changed({"ppo.tables": 64, "rules.points.kb": -5})
    assert (merged.ppo.learning_rate, merged.rules["snap_prompts"]) == (8e-3, "known")
    assert merged.changed({"ppo": {}, "rules": {"points": {"KR": 1}}}).rules["points"] == {
        "KR": 1,
        "KB": -5,
    }
    assert merged.changed({"ppo": None, "algorithm": "q", "rules": None}) == Config(
        game="kaboo", seconds=60, algorithm="q"
    )


def test_numbers_and_lists_are_taken_as_hydra_and_numpy_give_them():
    given = {"steps": 1e6, "table_sizes": UserList([2, np.int64(3)]), "ppo": UserDict(tables=8.0)}
    config = load_config("kaboo", given | {"start_from": Path("a")})
    assert (config.steps, config.table_sizes, config.ppo.tables) == (10**6, (2, 3), 8)
    with pytest.raises(CardrlError, match="whole number"):
        load_config("kaboo", {"steps": 1.5})


@pytest.mark.parametrize("target", [50, 100])
def test_a_target_is_played_to(target):
    stored = written(KABOO.as_toml())
    for config in (
        KABOO.changed({"rules.target": target}),
        load_config(stored, {"Rules.Target": target}),
    ):
        assert (config.rules["rounds"], config.rules["target"]) == (None, target)
        assert config.changed({"rules.rounds": 4}) == KABOO


def test_an_old_runs_settings_that_had_no_effect_are_dropped_and_a_persons_are_refused():
    old = (
        (STORED / "run-v1/config.toml").read_text().replace("rounds = 4", "rounds = 4\ntarget = 9")
    )
    rules = load_config(written(old.replace("table_sizes = []", "table_sizes = [3]"))).rules
    assert (rules["rounds"], rules["target"], rules["reward"]) == (4, 100, "score")
    with pytest.raises(CardrlError, match="either fixed rounds or a target"):
        load_config(written(old.replace("table_sizes = []", "")))
    with pytest.raises(CardrlError, match="num_players is set to 3, but a run with table_sizes"):
        load_config("kaboo-champion", {"rules.num_players": 3})


def test_a_large_seed_is_written_as_text():
    config = KABOO.changed({"seed": 2**64 - 1})
    assert f'seed = "{2**64 - 1}"' in config.as_toml()
    assert load_config(written(config.as_toml())) == config


def test_a_setting_in_an_inner_table_can_be_changed():
    config = KABOO.changed({"network.arguments": {"a": 1, "b": 2}})
    assert config.changed({"network.arguments.b": 3}).network.arguments == {"a": 1, "b": 3}


def loads_or_is_refused(*arguments):
    try:
        assert isinstance(load_config(*arguments), Config)
    except CardrlError as error:
        assert str(error)


@reusing_the_folder
@given(st.sampled_from(KEYS), junk)
def test_any_value_of_any_setting_loads_or_is_refused(key, value):
    loads_or_is_refused("kaboo", {key: value})


@reusing_the_folder
@given(st.integers(0, 800), st.binary(max_size=4))
def test_any_damaged_bytes_load_or_are_refused(position, patch):
    data = KABOO.as_toml().encode()
    Path("mine.toml").write_bytes(data[:position] + patch + data[position + 1 :])
    loads_or_is_refused("mine.toml")


def test_a_preset_replaces_the_rules_that_it_stands_for():
    mini = cardrl.env("kaboo", preset="mini", snap_prompts="known").rules
    stored = written(KABOO.changed({"rules.target": 9, "rules.deck.Q": 1}).as_toml())
    for config in (
        KABOO.changed({"rules.preset": "mini"}),
        load_config(stored, {"rules.preset": "mini"}),
    ):
        assert config.rules == config.changed({"seed": 1}).rules == mini


def test_a_containers_memory_limit_is_met(monkeypatch):
    Path("own").write_text("0::/job/step\n")
    Path("job/step").mkdir(parents=True)
    Path("job/step/memory.max").write_text("max\n"), Path("job/memory.max").write_text("1000\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(memory, "_LIMIT_FILES", {"": (Path(), "memory.max")})
    with pytest.raises(CardrlError, match=r"only 0\.0 GiB is free"):
        memory.require_memory(2000, "this")


@pytest.mark.parametrize(
    ("name", "start", "value", "end"),
    [
        ("kaboo", "ppo.entropy", 0, 0),
        ("kaboo", "ppo.entropy", 0.01, 0.002),
        ("kaboo-champion", "ppo.Entropy", 0.003, 0.003),
        ("kaboo-q", "q.temperature", 0.01, 0.01),
        ("kaboo-master", "oracle.temperature", 0.1, 0.1),
        ("kaboo-champion", "reward.winning", 0.3, 0.8),  # That file asks for a rise.
    ],
)
def test_a_start_without_its_end_does_not_make_a_schedule_rise(name, start, value, end):
    final = start.lower().replace(".", ".final_")
    for config in (load_config(name, {start: value}), load_config(name).changed({start: value})):
        assert flattened(config.as_dict())[final] == end
    assert flattened(load_config(name, {start: value, final: 1}).as_dict())[final] == 1


def test_an_end_comes_down_to_its_start_however_that_is_given():
    assert Config(game="kaboo", steps=1, ppo={"entropy": 0}).ppo.final_entropy == 0
    file = written('game = "kaboo"\nsteps = 1\n[ppo]\nentropy = 0\nfinal_learning_rate = 1e-3')
    assert load_config(file).ppo.final_entropy == 0
    assert load_config(file, {"ppo.learning_rate": 1e-4}).ppo.final_learning_rate == 1e-4


@pytest.mark.parametrize(
    ("name", "key", "ours"),
    [
        ("kaboo", "gamma", "`reward.discount`"),
        ("kaboo", "ppo.Ent_Coef", "`ppo.entropy`"),
        ("kaboo", "learning_rate", "`ppo.learning_rate`"),
        ("kaboo", "policy_kwargs.net_arch", "`network.width`"),
        ("kaboo-q", "batch_size", "`q.minibatch`"),
        ("kaboo-q", "q.num_envs", "`q.tables`"),
        ("kaboo-q", "q.buffer_size", "fresh rollouts"),
    ],
)
def test_another_librarys_name_is_answered_with_ours(name, key, ours):
    with pytest.raises(CardrlError, match=f"counterpart here is .*{ours}"):
        load_config(name, {key: 1})


def test_every_counterpart_exists():
    known = {*KEYS, *flattened(load_config("kaboo-q").as_dict()), "q"}
    named = re.findall("`(.*?)`", " ".join(row[2] for row in PPO_NAMES + DQN_NAMES))
    assert len(named) > 20 and set(named) <= known


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_the_manual_lists_the_same_counterparts_as_the_errors(algorithm):
    rows = "\n".join(f"| {' | '.join(row)} |" for row in other_name_rows(algorithm))
    assert f"--- |\n{rows}\n\n" in (ROOT / "docs/reference/training.md").read_text()
