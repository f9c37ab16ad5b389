"""A resume restores each of an algorithm's attributes, or names it."""

import enum
import functools
import io
import itertools
import random
import threading
import warnings
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch

import cardrl
from cardrl import CardrlError
from cardrl_baselines import Algorithm, train
from cardrl_baselines.algorithms.ppo import Ppo
from tests.baselines.learners import UPDATE, ReplayBuffer, metrics, small


@dataclass(slots=True)
class Slotted:
    count: int = 0


@dataclass(frozen=True, slots=True)
class Frozen:
    count: int


class Transition(NamedTuple):
    reward: float


class Phase(enum.Enum):
    EARLY = 0
    LATE = 1


class Hoarder(Algorithm):
    def __init__(self, run):
        self.run = run
        self.network = run.network()
        self.buffer = ReplayBuffer(run.device)
        self.slotted = Slotted()
        self.frozen = Frozen(0)
        self.space = SimpleNamespace(count=0)
        self.records = deque(maxlen=9)
        self.phase = Phase.EARLY
        self.numpy = np.random.default_rng(1)
        self.legacy = np.random.RandomState(2)
        self.python = random.Random(3)
        self.torch = torch.Generator().manual_seed(4)

    def learn(self):
        self.buffer.add(self.numpy.random())
        self.slotted.count += 1
        self.frozen = Frozen(self.frozen.count + 1)
        self.space.count += 1
        self.records.append((Transition(self.python.random()), Frozen(len(self.records))))
        self.phase = self.phase if self.run.steps else Phase.LATE
        self.run.log(
            buffer=self.buffer.rewards.sum() + self.buffer.rng.random(),
            counts=self.slotted.count * self.frozen.count * self.space.count,
            records=sum(transition.reward + each.count for transition, each in self.records),
            phase=self.phase is Phase.LATE,
            draws=self.legacy.rand() + torch.rand((), generator=self.torch),
        )
        return UPDATE


@pytest.mark.filterwarnings("error")
def test_objects_of_any_file_and_generators_are_restored():
    train(small(3), "whole", algorithm=Hoarder)
    train(small(2), "run", algorithm=Hoarder)
    train(small(3), "run", algorithm=Hoarder, resume=True)
    for name in ("buffer", "counts", "records", "phase", "draws"):
        assert metrics()[-1][name] == metrics("whole")[-1][name]


def holding(make, **more):
    def start(self, run):
        self.network = run.network()
        self.held = make(run)

    return type("Holder", (Algorithm,), {"__init__": start, "learn": lambda _: UPDATE} | more)


class Bounded(deque):
    pass


@pytest.mark.parametrize(
    "make",
    [
        itertools.count,
        io.BytesIO,
        Bounded,
        lambda: (n for n in range(9)),
        lambda: np.zeros(2, "f4,i4"),
        lambda: {"deep": [SimpleNamespace(lock=threading.Lock())]},
    ],
)
def test_what_cannot_be_restored_is_named_at_the_start_and_at_a_resume(make):
    holder = holding(lambda _: make(), learn=lambda _: pytest.fail("it has begun to train"))
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="'held'"):
        train(small(1), "unheeded", algorithm=holder)
    with pytest.warns(UserWarning, match="resume of this run will be refused"):
        train(small(1), "run", algorithm=holding(lambda _: make()))
    with pytest.raises(CardrlError, match=r"'held' cannot be restored.*transient"):
        train(small(2), "run", algorithm=holding(lambda _: make()), resume=True)
    train(small(2), "run", algorithm=holding(lambda _: make(), transient=("held",)), resume=True)
    assert metrics()[-1]["steps"] == 2 * UPDATE


@pytest.mark.filterwarnings("error")
def test_cardrls_objects_functions_and_immutable_values_are_made_again():
    made = []

    def make(run):
        play = run.self_play(2)
        ours = [play, play.reset(), run.config, run.layout, cardrl.Pool(["greedy"])]
        constants = [len, make, functools.partial(max, 1), np.add, np, Path(f"{run.steps}"), b"a"]
        made.append(([run.rng, *ours, *constants, run.device], run.rng.bit_generator.state))
        return {"parts": made[-1][0], "weights": torch.zeros(1)}

    def learn(self):
        parts, _ = made[-1]
        assert list(map(id, self.held["parts"])) == list(map(id, parts))
        assert parts[0].bit_generator.state != made[0][1] or len(made) == 1
        self.last_step = parts[1].reset()
        return UPDATE

    train(small(1), "run", algorithm=holding(make, learn=learn))
    train(small(2), "run", algorithm=holding(make, learn=learn), resume=True)
    assert metrics()[-1]["steps"] == 2 * UPDATE


def test_an_immutable_value_that_learning_replaces_is_named():
    def learn(self):
        self.held += b"!"
        return UPDATE

    with pytest.warns(UserWarning, match="held is a bytes that learning has replaced"):
        train(small(1), "run", algorithm=holding(lambda _: b"", learn=learn))


def test_an_algorithm_inside_another_keeps_its_optimiser():
    steps = []

    def learn(self):
        steps.append([int(state["step"]) for state in self.held.optimiser.state.values()][:1])
        return self.held.learn()

    config = small(1, **{"ppo.optimiser": "adam"})
    train(config, "run", algorithm=holding(Ppo, learn=learn))
    longer = config.changed({"steps": 2 * UPDATE})
    train(longer, "run", algorithm=holding(Ppo, learn=learn), resume=True)
    assert steps == [[], [2]]
