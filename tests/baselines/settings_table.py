"""The rows of the table of settings in docs/training.md."""

import dataclasses

from cardrl_baselines import Config
from cardrl_baselines.algorithms import ALGORITHMS
from cardrl_baselines.runs.config import algorithm_class


def _rows(settings, prefix=""):
    for field in dataclasses.fields(settings):
        if dataclasses.is_dataclass(field.type):
            yield from _rows(field.type, f"{field.name}.")
        elif field.metadata["doc"]:
            default = field.default_factory()
            shown = list(default) if isinstance(default, tuple) else default
            yield f"`{prefix}{field.name}`", f"`{shown}`", field.metadata["doc"]


def setting_rows():
    """A setting that all the algorithms' tables have alike is named once, as `*.tables`."""
    tables = [_rows(algorithm_class(name).settings_class, f"{name}.") for name in ALGORITHMS]
    alike = {}
    for name, *rest in (row for rows in (_rows(Config), *tables) for row in rows):
        alike.setdefault((name.rpartition(".")[2], *rest), []).append(name)
    return [
        [f"`*.{key}" if len(names) == len(ALGORITHMS) else ", ".join(names), *rest]
        for (key, *rest), names in alike.items()
    ]
