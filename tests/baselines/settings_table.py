"""The rows of the manual's tables of settings."""

import dataclasses

from cardrl_baselines import Config, LearningSettings
from cardrl_baselines.runs.config import algorithm_class
from cardrl_baselines.runs.other_names import DQN_NAMES, PPO_NAMES


def _rows(settings, prefix=""):
    for field in dataclasses.fields(settings):
        if dataclasses.is_dataclass(field.type):
            yield from _rows(field.type, f"{field.name}.")
        elif field.metadata["doc"]:
            default = field.default_factory()
            shown = list(default) if isinstance(default, tuple) else default
            yield f"`{prefix}{field.name}`", f"`{shown}`", field.metadata["doc"]


def setting_rows(algorithm=None):
    """An algorithm's own settings; or else the shared ones, with those of every algorithm."""
    common = list(_rows(LearningSettings, "*."))
    if algorithm is None:
        return [*_rows(Config), *common]
    own = _rows(algorithm_class(algorithm).settings_class, f"{algorithm}.")
    return [row for row in own if (row[0].replace(algorithm, "*", 1), *row[1:]) not in common]


def other_name_rows(algorithm):
    """Stable-Baselines3's names, CleanRL's, and ours, for `ppo` or `dqn`."""
    for *theirs, ours in {"ppo": PPO_NAMES, "dqn": DQN_NAMES}[algorithm]:
        yield *(", ".join(f"`{name}`" for name in names.split()) for names in theirs), ours
