"""Training as the command line asks for it: a config file, changes to it, and several seeds."""

import contextlib
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cardrl.dotted import differences
from cardrl.errors import CardrlError
from cardrl.files import PathLike
from cardrl_baselines.runs.config import BUDGETS, Config, find_config, load_config
from cardrl_baselines.runs.folder import CONFIG_FILE, RunFolder
from cardrl_baselines.runs.ranks import Ranks
from cardrl_baselines.trainer import train_in


class Experiment:
    def __init__(self, source: PathLike, changes: dict[str, Any], seeds: Sequence[int] | None):
        self._file, self._changes, self._seeds = find_config(source), changes, seeds
        self.name, self._config = self._file.stem, load_config(source, changes)
        if seeds and ("seed" in changes or len(set(seeds)) < len(seeds)):
            raise CardrlError("give each seed once, in --seeds alone")
        for seed in seeds or ():
            self._config.changed({"seed": seed})  # A bad one is refused before any training.
        try:
            self._source = load_config(source)
        except CardrlError:  # The file needs its flags, perhaps for a budget.
            self._source = self._config

    def train(self, out: Path, resume: bool) -> Config | None:
        """Returns the last config that was trained, if there was any budget left for one."""
        runs = {RunFolder(out / f"seed-{seed}"): {"seed": seed} for seed in self._seeds or ()}
        runs, trained = runs or {RunFolder(out): {}}, None
        # Seeds that were never reached are set up like the first.
        model = next((folder for folder in runs if folder.holds_a_run()), next(iter(runs)))
        configs = {}
        for folder, seed in runs.items():
            own = folder if folder.holds_a_run() else model
            config = self._edited(own) if resume else self._config
            configs[folder] = config.changed(self._changes | seed)
        # The ranks are joined once, for all seeds.
        with contextlib.closing(Ranks(configs[model].device)) as ranks:
            for folder in runs if ranks.leads and not resume else ():
                folder.require_empty()
            for folder, config in configs.items():
                source = None if self._is_own_file(folder) else self._source
                carries_on = resume and ranks.totals(ranks.leads and folder.holds_a_run())[0] > 0
                if train_in(folder, config, carries_on, progress=True, source=source):
                    trained = config
        return trained

    def _is_own_file(self, folder: RunFolder) -> bool:
        return folder.holds_a_run() and self._file.samefile(folder.path / CONFIG_FILE)

    def _edited(self, folder: RunFolder) -> Config:
        """The run's own config, with what was edited in the given file since the run last saw it.

        So the flags that a run was started with need not be typed again.
        """
        stored, source, given = folder.config(), folder.source(), self._source
        if given.game != stored.game:
            raise CardrlError(f"{folder.path} is a run of {stored.game}, not of {given.game}")
        edits = differences((source or stored).as_dict(), given.as_dict())
        if self._is_own_file(folder) or source is None:
            if edits and source is None:
                warnings.warn(f"{folder.path} keeps its own settings: use --set", stacklevel=2)
            return stored
        if any(budget in edits for budget in BUDGETS):
            edits |= {budget: (None, getattr(given, budget)) for budget in BUDGETS}
        return stored.changed({key: new for key, (_, new) in edits.items()})
