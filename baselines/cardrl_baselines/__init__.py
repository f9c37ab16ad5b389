"""Self-play baselines for cardrl, in PyTorch."""
# ruff: noqa: E402

import importlib
from typing import Any

from cardrl.errors import import_extra

import_extra("torch", "train", "Using cardrl_baselines")

from cardrl.checks import setting
from cardrl_baselines.algorithms import EXPORTED
from cardrl_baselines.networks.making import load_weights
from cardrl_baselines.networks.slot import SlotNetwork
from cardrl_baselines.rollouts.collecting import Choice
from cardrl_baselines.runs.algorithm import Algorithm, LearningSettings
from cardrl_baselines.runs.config import Config, load_config
from cardrl_baselines.runs.run import Run
from cardrl_baselines.trainer import train

__all__ = [
    "Algorithm",
    "Choice",
    "Config",
    "LearningSettings",
    "Run",
    "SlotNetwork",
    "load_config",
    "load_weights",
    "setting",
    "train",
]
__all__ += EXPORTED


def __getattr__(name: str) -> Any:
    if name not in EXPORTED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.algorithms.{EXPORTED[name]}"), name)
