"""Training as the command line asks for it: a config file, changes to it, and several seeds."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cardrl.common.files import PathLike, as_path
from cardrl.common.jobs import count_jobs
from cardrl.errors import CardrlError
from cardrl_baselines.runs.config import BUDGETS, Config
from cardrl_baselines.runs.config_files import find_config, load_config, shipped_configs
from cardrl_baselines.runs.folder import CONFIG_FILE, RunFolder, latest_run_path, new_run_path
from cardrl_baselines.runs.ranks import Ranks
from cardrl_baselines.side_by_side import PlannedRun, train_side_by_side
from cardrl_baselines.trainer import RESUME_ADVICE, train_in


@contextlib.contextmanager
def run_path(out: PathLike | None, name: str, resume: bool = False) -> Iterator[Path]:
    """`out`; or else `runs/NAME-N`, the latest to `resume` or a new one. All ranks get the same."""
    with contextlib.ExitStack() as stack:

        def choose() -> Path:
            known = as_path(out) if out else latest_run_path(name) if resume else None
            return known or stack.enter_context(new_run_path(name))

        yield Ranks().run_on_rank_zero(choose)


class Experiment:
    def __init__(self, source: PathLike, changes: dict[str, Any], seeds: Sequence[int] | None):
        self._file = find_config(source)
        self._changes = changes
        self._seeds = seeds
        self.name = self._file.stem
        self._config = load_config(source, changes)
        if seeds and ("seed" in changes or len(set(seeds)) < len(seeds)):
            raise CardrlError("give each seed once, in --seeds alone")
        try:
            self._source = load_config(source)
        except CardrlError:  # The file needs its flags, perhaps for a budget.
            self._source = self._config

    def train(self, out: Path, resume: bool, jobs: int = 1) -> Config | None:
        """Returns the last run's config on the leading rank, if there was anything left to do."""
        ranks = Ranks()
        if jobs != 1 and not self._seeds:
            raise CardrlError("--jobs trains --seeds side by side: for one run, set threads")
        if jobs != 1 and ranks.count > 1:
            raise CardrlError(
                "under torchrun, all ranks train one seed at a time: leave out --jobs"
            )
        runs = ranks.run_on_rank_zero(lambda: self._runs(out, resume))
        if (jobs := min(count_jobs(jobs), len(runs))) > 1:
            worked = train_side_by_side(runs, resume, jobs)
        else:
            worked = [train_in(run.folder, run.config, resume, True, run.source) for run in runs]
        trained = [run.folder for run in itertools.compress(runs, worked)]
        return trained[-1].config() if trained and ranks.leads else None

    def _runs(self, out: Path, resume: bool) -> list[PlannedRun]:
        """Each run with its settings. Any that cannot be trained is refused before the first is."""
        seeds = {RunFolder(out / f"seed-{seed}"): {"seed": seed} for seed in self._seeds or ()}
        if seeds and RunFolder(out).holds_a_run():
            raise CardrlError(f"{out} holds one run, and --seeds needs a folder of runs")
        seeds = seeds or {RunFolder(out): {}}
        runs = []
        begun = [folder for folder in seeds if resume and folder.holds_a_run()]
        for folder, seed in seeds.items():
            if folder not in begun:
                folder.require_unused(RESUME_ADVICE)
            # Seeds that were never reached are set up like the first.
            config = (
                self._resumed(folder if folder in begun else begun[0]) if begun else self._config
            )
            source = None if self._is_own_file(folder) else self._source
            runs.append(PlannedRun(folder, config.changed(seed), source))
        return runs

    def _is_own_file(self, folder: RunFolder) -> bool:
        return folder.holds_a_run() and self._file.samefile(folder.path / CONFIG_FILE)

    def _resumed(self, folder: RunFolder) -> Config:
        """The run's config with the flags. It runs only the code that the command asks for."""
        asked = self._config
        config = self._edited(folder).changed(self._changes | {"trust_code": asked.trust_code})
        if not asked.trust_code and (unasked := config.code() - asked.code()):
            raise CardrlError(
                f"resuming {folder.path} would run {', '.join(sorted(unasked))}, which only that "
                "folder names. If you trust that code, pass --trust-code"
            )
        return config

    def _edited(self, folder: RunFolder) -> Config:
        """The run's own config, with what was edited in the given file since the run last saw it.

        So the flags that a run was started with need not be typed again.
        """
        stored = folder.config()
        source = folder.source()
        given = self._source
        if given.game != stored.game:
            raise CardrlError(f"{folder.path} is a run of {stored.game}, not of {given.game}")
        if source is None or self._is_own_file(folder):
            # Nobody edits a shipped config, so where it fits the run, it only names it.
            fits = self.name == stored.game or given.algorithm == stored.algorithm
            return stored if fits and self._file in shipped_configs().values() else given
        values = _with_edits(stored.as_dict(), source.as_dict(), given.as_dict())
        if any(getattr(source, budget) != getattr(given, budget) for budget in BUDGETS):
            values |= {budget: getattr(given, budget) for budget in BUDGETS}
        return Config.parse(values)


def _with_edits(stored: Any, old: Any, new: Any) -> Any:
    """`stored`, changed wherever `new` differs from `old`."""
    if not all(isinstance(each, dict) for each in (stored, old, new)):
        return stored if old == new else new
    kept = {key: value for key, value in stored.items() if key in new or key not in old}
    edited = [key for key in new if key not in old or old[key] != new[key]]
    return kept | {key: _with_edits(stored.get(key), old.get(key, ...), new[key]) for key in edited}
