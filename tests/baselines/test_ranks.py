"""Several processes, and the choice of a device."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl_baselines.runs.ranks import Ranks
from tests.baselines.learners import UPDATE, metrics
from tests.helpers import ROOT


@pytest.mark.slow
def test_two_ranks_agree_through_several_trainings_in_one_script():
    # torchrun binds a free port itself. One that was chosen for it could be taken before it starts.
    launch = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    variables = {"PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])}
    variables["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    command = [sys.executable, *launch.split(), "-m", "tests.baselines.on_two_ranks"]
    subprocess.run(command, check=True, env=os.environ | variables, timeout=600)

    updates = {"runs/kaboo-1": [2, 4, 6], "seeds/seed-2": [2], "runs/exploit-1": [2]}
    for run, expected in (updates | {"gru": [2, 4], "heads": [2, 4], "td": [1, 2]}).items():
        # Against opponents, a rollout can end a few decisions late.
        assert [row["steps"] // UPDATE for row in metrics(run)] == expected
        assert metrics(run)[-1]["rank_drift"] == 0
    assert len(list(Path("runs").iterdir())) == 2
    # PyTorch itself holds on to the default group, whose two threads never had any work.
    assert all(Path(f"threads-{rank}").read_text().count("gloo_runloop") <= 2 for rank in (0, 1))
    leader, other = (json.loads(Path(f"rank-{rank}.json").read_text()) for rank in (0, 1))
    assert "never overwritten" in leader.pop("refusal") and "rank 0" in other.pop("refusal")
    assert leader == other and leader["gradients"] == [[0.5, 0.5], [1, 1], None] and leader["mean"]
    assert other["weights"] == SavedPolicy.read(Path("gru")).weights["read.bias"].sum()


def test_tasks_of_a_plain_srun_are_refused(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    with pytest.raises(cardrl.CardrlError, match="torchrun from srun"):
        Ranks()


@pytest.fixture
def one_visible_gpu(monkeypatch):
    answers = {"is_available": True, "device_count": 1, "current_device": 0}
    for name, value in (answers | {"get_device_properties": SimpleNamespace(uuid="a")}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    for name, value in {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    return lambda leaders: monkeypatch.setattr(Ranks, "gathered", lambda _, own: [leaders, own])


def test_ranks_use_gpus_only_if_each_has_its_own(one_visible_gpu):
    one_visible_gpu("b")
    assert Ranks("auto").device == torch.device("cuda", 0)
    for leaders in ("a", None):
        one_visible_gpu(leaders)
        with pytest.warns(UserWarning, match="only 1 GPU"):
            assert Ranks("auto").device.type == "cpu"
        with pytest.raises(cardrl.CardrlError, match="2 ranks"):
            Ranks("cuda")


def test_a_gpu_that_pytorch_has_no_kernels_for_is_named(one_visible_gpu, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no kernel image is available")

    one_visible_gpu("b")
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(cardrl.CardrlError, match=r"cannot compute on the GPU.*no kernel image"):
        Ranks("auto")
