"""Self-play baselines for cardrl, in PyTorch."""
# ruff: noqa: E402

from cardrl.errors import import_extra

import_extra("torch", "train", "Using cardrl_baselines")

from cardrl.common.settings import setting
from cardrl_baselines.networks.factory import load_weights
from cardrl_baselines.networks.slot import SlotNetwork
from cardrl_baselines.rollouts.collector import Choice, Minibatch, Rollouts
from cardrl_baselines.runs.algorithm import Algorithm, LearningSettings
from cardrl_baselines.runs.config import Config
from cardrl_baselines.runs.config_files import load_config
from cardrl_baselines.runs.run import Run
from cardrl_baselines.trainer import train

__all__ = [
    "Algorithm",
    "Choice",
    "Config",
    "LearningSettings",
    "Minibatch",
    "Rollouts",
    "Run",
    "SlotNetwork",
    "load_config",
    "load_weights",
    "setting",
    "train",
]
