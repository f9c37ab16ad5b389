"""What a GPU would meet, imitated on the CPU."""

import copy
import sys
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist
from torch import nn

import cardrl
from cardrl import CardrlError
from cardrl.agents.policy_files import SavedPolicy
from cardrl.common.user_code import address_of
from cardrl.core.registry import get_game
from cardrl_baselines import train
from cardrl_baselines.networks.factory import network_maker
from cardrl_baselines.networks.fingerprint import probe
from cardrl_baselines.runs import ranks
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.optimiser import Optimiser
from cardrl_baselines.runs.ranks import Ranks
from tests.baselines.learners import UPDATE, newest_checkpoint, small, small_learner


class Uncopyable(nn.Module):
    def __init__(self, layout, num_actions):
        super().__init__()
        self.body = nn.utils.weight_norm(nn.Linear(layout.size, 8))
        self.out = nn.utils.spectral_norm(nn.Linear(8, num_actions + 1))
        self.cached = None

    def forward(self, observations, _masks):
        if self.cached is None:
            self.cached = torch.ones(8, device=observations.device)
        self.activation = self.body(observations) * self.cached
        out = self.out(self.activation)
        return out[:, 1:], out[:, 0]


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_a_network_that_cannot_be_copied_is_made_and_probed_on_its_own_device(monkeypatch):
    config = small(2, **{"network.factory": address_of(Uncopyable)})
    assert cardrl.evaluate("kaboo", train(config, "run"), "random", 2, trust_code=True).games == 2

    table = get_game("kaboo"), config.tables()[0]
    network = network_maker(*table, config.network)(torch.device("meta"))
    assert network.cached.is_meta
    network(torch.zeros(1, network.body.in_features, device="meta"), None)  # As in training.
    with pytest.raises(RuntimeError, match="deepcopy"):
        copy.deepcopy(network)
    # The meta device computes no numbers, and has no autocast.
    monkeypatch.setattr(torch.Tensor, "tolist", lambda tensor: [float(tensor.is_meta)])
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
    assert probe(network, *table) == [1] and network.activation.is_meta


def test_a_gpus_rounding_does_not_reach_the_policy_file(monkeypatch):
    monkeypatch.setattr("cardrl_baselines.runs.learner.TOLERANCE", 2e-2)
    learner = small_learner()
    exact = learner.policy().facts["outputs"]
    learner.algorithm.network.register_forward_hook(lambda *args: (args[2][0], args[2][1] + 0.005))
    assert learner.policy().facts["outputs"] == exact
    learner.algorithm.network.register_forward_hook(lambda *args: (args[2][0], args[2][1] + 0.5))
    assert learner.policy().facts["outputs"] != exact


def test_the_last_update_is_saved_without_the_device_after_its_error(monkeypatch):
    usual = Learner.learn

    def fail(*_, **__):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def learn(learner):
        if learner.run.steps < 2 * UPDATE:
            return usual(learner)
        for name in ("forward", "state_dict", "load_state_dict", "parameters"):
            setattr(learner.algorithm.network, name, fail)
        return fail()

    monkeypatch.setattr(Learner, "learn", learn)
    monkeypatch.setattr(Ranks, "failed", False)
    with pytest.raises(RuntimeError, match="CUDA error"):
        train(small(5, checkpoint_seconds=999), "run")
    saved = SavedPolicy.read(newest_checkpoint().parents[1])
    assert int(newest_checkpoint().stem) == saved.facts["steps"] == 2 * UPDATE
    assert saved.facts["outputs"] and saved.agent() and Ranks.failed


@pytest.mark.parametrize(
    ("on_gpu", "failure", "closes"),
    [(True, None, True), (True, "run", False), (True, "script", False), (False, "run", True)],
)
def test_after_an_error_nccl_is_not_waited_for(monkeypatch, on_gpu, failure, closes):
    closed = []
    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "destroy_process_group", lambda: closed.append(True))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: on_gpu)
    monkeypatch.setattr(Ranks, "failed", failure == "run")
    monkeypatch.setattr(sys, "last_value", KeyError(), raising=False)
    if failure != "script":
        monkeypatch.delattr(sys, "last_value")
    ranks._leave()
    assert bool(closed) == closes


@pytest.fixture
def gpus(monkeypatch):
    """Three of them, of which the script has chosen the last."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda i: SimpleNamespace(uuid=i))
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))


@pytest.mark.usefixtures("gpus")
def test_a_gpu_is_chosen_by_the_config_or_else_by_the_script():
    found = [Ranks(small(1, device=name).device).device for name in ("CUDA:1", "cuda", "auto")]
    assert [device.index for device in found] == [1, 2, 2]
    with pytest.raises(CardrlError, match="only 3 CUDA device"):
        Ranks("cuda:3")
    with pytest.raises(CardrlError, match="unknown device"):
        small(1, device="cuda:x")


@pytest.mark.usefixtures("gpus")
@pytest.mark.parametrize(("leaders", "index"), [("0", 2), ("2", 1)])
def test_ranks_take_their_local_gpu_unless_the_script_has_spread_them(monkeypatch, leaders, index):
    for name, value in {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Ranks, "gathered", lambda _, own: [leaders, own])
    assert Ranks("auto").device.index == index


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("decay", [0.0, 0.5])
def test_adam_steps_as_adamw_does_also_on_a_transposed_weight(resumes, decay):
    def as_if_averaged(weights):
        for weight in weights:
            weight.grad = weight.grad.contiguous()

    start = torch.arange(12.0).view(3, 4).T
    ours, theirs = (nn.ParameterList([nn.Parameter(start.clone())]) for _ in range(2))
    optimiser = Optimiser(ours, [], (0.1, 0.1), decay, 1e6, as_if_averaged, torch.no_grad)
    reference = torch.optim.AdamW(theirs.parameters(), 0.1, (0.9, 0.99), 1e-6, decay)
    for step in range(3):
        optimiser.minimise((ours[0] - 4).pow(3 + step).sum() / 1e3)
        reference.zero_grad()
        ((theirs[0] - 4).pow(3 + step).sum() / 1e3).backward()
        reference.step()
        if resumes:
            saved = optimiser.state_dict()
            saved["state"] = {0: {k: v.contiguous() for k, v in saved["state"][0].items()}}
            saved["param_groups"][0]["fused"] = True
            optimiser.load_state_dict(saved)
    assert not ours[0].is_contiguous()
    torch.testing.assert_close(ours[0], theirs[0])


@pytest.mark.parametrize("able", [False, True])
@pytest.mark.parametrize("is_old", [False, True])
def test_bfloat16_is_used_where_the_cpu_has_it(monkeypatch, able, is_old):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": able}, raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: able, raising=False)
    monkeypatch.delattr(torch.cpu, "get_capabilities" if is_old else "_is_avx512_bf16_supported")
    with small_learner().run.autocast:
        assert torch.is_autocast_enabled("cpu") == able
