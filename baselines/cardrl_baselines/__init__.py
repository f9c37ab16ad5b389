"""Self-play baselines for cardrl, in PyTorch."""

from cardrl.errors import import_extra

import_extra("torch", "train", "Training")

from cardrl_baselines.config import Config, load_config  # noqa: E402
from cardrl_baselines.network import SlotNetwork  # noqa: E402
from cardrl_baselines.trainer import train  # noqa: E402

__all__ = ["Config", "SlotNetwork", "load_config", "train"]
