"""Self-play baselines for cardrl, in PyTorch."""

from cardrl.errors import import_extra

import_extra("torch", "train", "Using cardrl_baselines")

from cardrl_baselines.networks.afterstate import AfterstateNetwork  # noqa: E402
from cardrl_baselines.networks.slot import SlotNetwork  # noqa: E402
from cardrl_baselines.runs.afterstate_tables import AfterstateTables  # noqa: E402
from cardrl_baselines.runs.config import Config, load_config  # noqa: E402
from cardrl_baselines.runs.rollouts import Choice  # noqa: E402
from cardrl_baselines.runs.run import Algorithm, Run  # noqa: E402
from cardrl_baselines.trainer import train  # noqa: E402

__all__ = [
    "AfterstateNetwork",
    "AfterstateTables",
    "Algorithm",
    "Choice",
    "Config",
    "Run",
    "SlotNetwork",
    "load_config",
    "train",
]
