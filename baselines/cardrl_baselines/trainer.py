"""The training loop."""

import contextlib
import math
import time
from pathlib import Path
from typing import Any

import cardrl
from cardrl.errors import CardrlError
from cardrl.files import PathLike, as_path
from cardrl.progress import progress_bar
from cardrl_baselines.config import Config
from cardrl_baselines.learner import Learner
from cardrl_baselines.metrics import Metrics
from cardrl_baselines.policy import POLICY_FILE, as_agent, save_policy
from cardrl_baselines.ranks import Ranks
from cardrl_baselines.run_folder import RunFolder
from cardrl_baselines.threads import using_threads

MONITOR_SEED = 2**40
"""The matches shown during training have deals of their own, apart from any evaluation's."""
LOGS_IN_A_RUN = 500


def train(config: Config, out: PathLike, *, resume: bool = False, progress: bool = False) -> Path:
    """Train into the new folder `out`, or carry on the run in it. Returns the policy's path."""
    with using_threads(config.threads), contextlib.closing(Ranks(config.device)) as ranks:
        run = RunFolder.reopen(out, config) if resume and ranks.leads else None
        learner = Learner(
            config, ranks, ranks.leaders_bytes(run.last_good_checkpoint() if run else b"")
        )
        _compile(config)
        if ranks.leads:
            run = run or RunFolder.create(out, config)
        try:
            with contextlib.closing(Reporter(learner, run, progress)) as reporter:
                _loop(learner, reporter)
        except FloatingPointError as error:
            raise CardrlError(
                f"training stopped after {learner.steps:,} steps because {error}. The last good "
                f"checkpoint in {out} is kept; a lower ppo.learning_rate may help"
            ) from None
    return as_path(out) / POLICY_FILE


def _loop(learner: Learner, reporter: "Reporter") -> None:
    started, saved_at = time.perf_counter() - learner.seconds, learner.seconds
    reporter.save()
    while learner.progress < 1:
        measures = learner.learn()
        learner.seconds = learner.ranks.leaders_number(time.perf_counter() - started)
        due = (
            learner.seconds - saved_at >= learner.config.checkpoint_seconds or learner.progress == 1
        )
        if due and learner.ranks.count > 1:
            measures["rank_drift"] = learner.ranks.drift(learner.ppo.weights)
        reporter.report(measures, forced=due)
        if due:
            reporter.save()
            saved_at = learner.seconds
    reporter.draw()


def _compile(config: Config) -> None:
    """Play a little with every agent that the run meets, so that no budget goes on compiling."""
    rules: dict[str, Any] = config.tables()[0].as_dict() | {"rounds": 1, "turn_limit": 1}
    for opponent in ("greedy", *config.opponents.agents):
        cardrl.evaluate(config.game, "random", opponent, 1, **rules)


class Reporter:
    """Writes a run's files and draws its progress bar. On all but the leading rank it is idle."""

    def __init__(self, learner: Learner, run: RunFolder | None, shown: bool) -> None:
        self._learner, self._run = learner, run
        self._rules = learner.config.tables()[0].as_dict()
        self._metrics = Metrics(run.path, learner.steps) if run else None
        self._last = (learner.progress, learner.steps, learner.seconds)
        self._win_rate = ""
        shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        self._bar = progress_bar(
            1, "", shown and bool(run), desc=learner.config.game, bar_format=shape
        )

    def report(self, measures: dict[str, float], forced: bool) -> None:
        learner, config, (progress, steps, seconds) = (
            self._learner,
            self._learner.config,
            self._last,
        )

        def passed(marks: int) -> bool:
            return math.floor(learner.progress * marks) > math.floor(progress * marks)

        if self._metrics is None or not (
            forced or passed(LOGS_IN_A_RUN) or passed(config.evaluations)
        ):
            return
        speed = (learner.steps - steps) / (learner.seconds - seconds)
        row = {"steps": learner.steps, "seconds": learner.seconds, "steps_per_second": speed}
        if passed(config.evaluations):
            agent, games = as_agent(learner.network, self._rules), config.evaluation_games
            match = cardrl.evaluate(
                config.game, agent, "greedy", games, seed=MONITOR_SEED, **self._rules
            )
            row["greedy_win_rate"] = match.win_rate
            self._win_rate = f", wins {match.win_rate:.0%} against greedy"
        self._metrics.log(row | measures | learner.habits())
        self._last = (learner.progress, learner.steps, learner.seconds)
        self._bar.set_postfix_str(f"{speed:,.0f} steps/s{self._win_rate}", refresh=False)
        self._bar.update(learner.progress - self._bar.n)

    def save(self) -> None:
        if self._run is not None:
            self._run.save_checkpoint(self._learner.steps, self._learner.checkpoint())
            save_policy(self._run.path / POLICY_FILE, self._learner.network, self._rules)

    def draw(self) -> None:
        if self._metrics is not None:
            self._metrics.draw()

    def close(self) -> None:
        self._bar.close()
        if self._metrics is not None:
            self._metrics.close()
