"""An exported policy is the whole policy, and plays without PyTorch."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import cardrl
from cardrl.agents.onnx_policies import runtime
from cardrl.cli import main
from cardrl_baselines import load_config, train
from tests.helpers import STORED, decisions

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def champion(tmp_path_factory):
    file = tmp_path_factory.mktemp("export") / "champion.onnx"
    words = ["export", "champion", "--game", "kaboo", "--players", "3", "--out", str(file)]
    assert main(words) == 0
    return file


def test_the_graph_alone_plays_as_its_source_at_any_batch_size(champion):
    session = runtime().InferenceSession(champion, providers=["CPUExecutionProvider"])
    about = session.get_modelmeta().custom_metadata_map
    named = [about[key] for key in ("game", "num_players", "encoding", "memory", "temperature")]
    assert named == ["kaboo-v0", "3", "features", "tracked", "0.0"]
    rows, masks = decisions("kaboo", 40, 250, num_players=3)
    source = cardrl.load_agent("champion", "kaboo")
    for count in (1, len(rows)):
        inputs = {"observation": rows[:count], "action_mask": masks[:count] > 0}
        (odds,) = session.run(["probabilities"], inputs)
        assert np.allclose(odds, source.probabilities(*inputs.values()), atol=1e-4)
        assert (odds.argmax(axis=1) == source.act(*inputs.values())).mean() >= 0.999
    assert str(Path(cardrl.__file__).parents[1]).encode() not in champion.read_bytes()


def test_it_is_an_agent_without_torch(champion):
    code = "import sys; sys.modules['torch'] = None; from cardrl.cli import main; main()"
    words = ["eval", "kaboo", champion, "greedy", "--players", "3", "--games", "30", "--json"]
    printed = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, check=True)
    source = cardrl.evaluate("kaboo", "champion", "greedy", 30, num_players=3)
    assert json.loads(printed.stdout)["win_rate"] == pytest.approx(source.win_rate, abs=0.1)
    assert json.loads(printed.stdout)["habits"]["wrong_snaps"] == 0
    agent = pickle.loads(pickle.dumps(cardrl.load_agent(champion, "kaboo", num_players=3)))
    assert agent.act(*decisions("kaboo", 0, 2, num_players=3)).shape == (2,)


def test_a_damaged_file_or_another_tables_is_refused(champion):
    data = champion.read_bytes()
    middle = len(data) // 2
    for damaged in (data[:middle], b"", data[:middle] + b"\0" * 8 + data[middle + 8 :]):
        Path("damaged.onnx").write_bytes(damaged)
        with pytest.raises(cardrl.CardrlError, match=r"damaged\.onnx is damaged"):
            cardrl.load_agent("damaged.onnx", "kaboo", num_players=3)
    for game, message in (("skyjo", "plays kaboo"), ("kaboo", "made for 3 players, not 2")):
        with pytest.raises(cardrl.CardrlError, match=message):
            cardrl.load_agent(champion, game)


class Lstm(nn.Module):
    """Its state is a tuple, and does not start at zero."""

    def __init__(self, layout, num_actions):
        super().__init__()
        self.lstm, self.head = nn.LSTM(layout.size, 8), nn.Linear(8, num_actions + 1)
        self.start = nn.Parameter(torch.randn(8))

    def initial_state(self, batch_size):
        return self.start.expand(batch_size, 8), torch.ones(batch_size, 8)

    def forward(self, observations, _masks, state):
        _, (hidden, cell) = self.lstm(observations[None] / 8, (state[0][None], state[1][None]))
        outputs = self.head(hidden[0])
        return outputs[:, 1:], outputs[:, 0], (hidden[0], cell[0])


class Transformer(nn.Module):
    """Without gradients, its layer takes a fused path that ONNX lacks."""

    def __init__(self, layout, num_actions):
        super().__init__()
        self.tokens = nn.Linear(layout.size, 3 * 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
        self.head = nn.Linear(8, num_actions + 1)

    def forward(self, observations, _masks):
        outputs = self.head(self.layer(self.tokens(observations).view(-1, 3, 8)).mean(1))
        return outputs[:, 1:], outputs[:, 0]


@pytest.mark.parametrize(
    ("name", "algorithm", "network", "changes"),
    [
        ("kaboo-q", "q", Lstm, {"rules.encoding": "cards"}),
        ("kaboo-recurrent", "ppo", None, {}),
        ("kaboo-nfsp", "nfsp", None, {"rules.encoding": "cards"}),
        ("kaboo", "ppo", Transformer, {"policy_temperature": 0.5, "rules.points": {"JOKER": 0}}),
    ],
)
def test_a_trained_policy_plays_the_same_games_once_exported(
    cli, name, algorithm, network, changes
):
    small = {f"{algorithm}.tables": 4, f"{algorithm}.minibatch": 64, "steps": 1, "evaluations": 0}
    train(load_config(name, small | changes), "run", network=network)
    cli("export", "run", "--out", "run.onnx", "--trust-code")
    source, copy = (
        cardrl.load_agent(spec, "kaboo", trust_code=spec == "run") for spec in ("run", "run.onnx")
    )
    stored = changes.get("policy_temperature", algorithm == "nfsp")
    assert copy.temperature == source.temperature == stored
    assert copy.trained_rules == source.trained_rules != {}
    assert torch.backends.mha.get_fastpath_enabled()
    copy.name = source.name
    played = (cardrl.evaluate("kaboo", each, "greedy", 6, turn_limit=3) for each in (source, copy))
    assert next(played) == next(played)


def test_a_temperature_in_the_name_is_stored_and_can_be_overruled(cli, monkeypatch, champion):
    monkeypatch.setattr("cardrl_baselines.export._graph", lambda *_: onnx.load(champion))
    cli("export", "champion@0.01", "--game", "kaboo", "--players", 3, "--out", "warm.onnx")
    for spec, temperature in (("warm.onnx", 0.01), ("warm.onnx@0", 0)):
        assert cardrl.load_agent(spec, "kaboo", num_players=3).temperature == temperature


def test_a_released_export_plays_as_its_source():
    specs = STORED / "export-v1-recurrent.onnx", STORED / "run-v1-recurrent"
    copy, source = (cardrl.evaluate("kaboo", spec, "greedy", 6, turn_limit=3) for spec in specs)
    assert (copy.score_margin, copy.habits) == (source.score_margin, source.habits)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["master", "--game", "kaboo"], "cannot be exported"),
        (["expert"], "cannot be exported"),
        ([STORED / "run-v1-td"], "cannot be exported"),
        ([STORED / "slot-policy-v1.zip"], "cannot be exported"),
        (["champion"], "--game"),
        (["champion@1e9", "--game", "kaboo"], "temperature"),
        (["champion", "--game", "kaboo", "--players", 0], "num_players"),
        (["champion", "--out", "there.onnx"], "--force"),
        (["champion", "--out", "policy.safetensors"], "must end in .onnx"),
    ],
)
def test_what_cannot_be_exported_is_refused(cli, words, message):
    Path("there.onnx").touch()
    assert message in cli("export", "--out", "new.onnx", *words, status=2).err
    assert not Path("new.onnx").exists()
