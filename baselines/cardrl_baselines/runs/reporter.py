"""What the leading rank writes and shows while a run goes on."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl.common.files import write_whole
from cardrl.common.progress import progress_bar
from cardrl.core.options import merged_rules
from cardrl_baselines.networks.factory import put_weights
from cardrl_baselines.runs.checkpoints import Checkpoint
from cardrl_baselines.runs.config import EXPLOITABILITIES, WIN_RATE, Config
from cardrl_baselines.runs.folder import RunFolder
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.metrics import Metrics

MONITOR_SEED = 2**40
"""The matches shown during training have deals of their own, apart from any evaluation's."""
LOGS_IN_A_RUN = 500
COPYING_SECONDS, COPYING_SHARE = 1.0, 0.02
"""Each update is copied in case the next one fails, as far as this much of the time allows."""
Callback = Callable[[dict[str, float]], object]


def try_opponents(config: Config, leads: bool) -> None:
    """Play a little with every agent that a run meets: to check it, and to compile it first."""
    rules = merged_rules(config.tables()[0].as_arguments(), {"rounds": 1, "turn_limit": 1})
    for spec in (*config.curve_opponents(), *config.opponents.agents):
        agent = cardrl.load_agent(spec, config.game, trust_code=config.trust_code, **rules)
        cardrl.evaluate(config.game, agent, agent, 1, **rules)
    if leads and config.exact_exploitability and config.evaluations:
        cardrl.exploitability(config.game, "random", **config.tables()[0].as_arguments())


class Reporter:
    def __init__(
        self, learner: Learner, folder: RunFolder, shown: bool, callback: Callback | None
    ) -> None:
        self._learner = learner
        self._folder = folder
        self._config = learner.config
        run = learner.run
        self._callback = callback
        self._metrics = Metrics(folder.path, run.steps)
        self._last = (run.progress, run.steps, run.seconds)
        self._win_rate = ""
        self._copying = 0.0
        self._best = -math.inf
        self._unsaved: tuple[dict[str, Any], Checkpoint] | None = None
        if self._config.keep_best:
            with contextlib.suppress(cardrl.CardrlError, KeyError):
                self._best = SavedPolicy.read(folder.best).facts["best"]
        shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        self._bar = progress_bar(1, "", shown, desc=self._config.game, bar_format=shape)

    def report(self, logged: dict[str, float], own: dict[str, float], due: bool) -> bool:
        """After an update, with what the algorithm `logged` and the run's `own` measures.

        It saves the run if that is `due`. Returns whether the callback has ended the run.
        """
        learner = self._learner
        config = self._config
        (progress, steps, seconds) = self._last
        run = learner.run
        if self._copying < COPYING_SECONDS + COPYING_SHARE * run.seconds:
            started = time.perf_counter()
            self._unsaved = learner.weights(), learner.checkpoint()
            self._copying += time.perf_counter() - started

        def passed(marks: int) -> bool:
            return math.floor(run.progress * marks) > math.floor(progress * marks)

        if not (due or any(map(passed, (LOGS_IN_A_RUN, config.evaluations, config.snapshots)))):
            return False
        speed = (run.steps - steps) / (run.seconds - seconds)
        row = {"steps": run.steps, "seconds": run.seconds, "steps_per_second": speed}
        row |= own | run.take_habits() | (self._evaluate() if passed(config.evaluations) else {})
        taken = {*row, "rank_drift", *(spec + WIN_RATE for spec in config.curve_opponents())}
        taken.update(EXPLOITABILITIES if config.exact_exploitability else ())
        for name, value in logged.items():
            row.setdefault(f"algorithm_{name}" if name in taken else name, value)
        if passed(config.snapshots):
            self._folder.save_snapshot(run.steps, learner.policy().encode())
        self._metrics.log(row)
        self._last = (run.progress, run.steps, run.seconds)
        self._bar.set_postfix_str(f"{speed:,.0f} steps/s{self._win_rate}", refresh=False)
        self._bar.update(run.progress - self._bar.n)
        answer = self._callback(dict(row)) if self._callback else None
        ended = isinstance(answer, bool | np.bool_) and bool(answer)
        if due or ended:
            self._save(learner.checkpoint(), ended)
        if ended or run.progress == 1:
            self._metrics.draw()
        return ended

    def save_last_update(self) -> None:
        """After an error, which may have left the network halfway through a change."""
        if self._unsaved is not None:
            weights, checkpoint = self._unsaved
            tensors = {name: torch.tensor(weight) for name, weight in weights.items()}
            put_weights(self._learner.algorithm.network, tensors)
            self._save(checkpoint)

    def close(self) -> None:
        self._bar.close()
        self._metrics.close()

    def _save(self, checkpoint: Checkpoint, ended: bool = False) -> None:
        """The policy goes first, so that a killed run's is never older than its checkpoint."""
        policy = self._learner.policy()
        policy.facts["ended_by_callback"] = ended
        write_whole(self._folder.policy, policy.encode())
        self._folder.save_checkpoint(
            dataclasses.replace(checkpoint, outputs=policy.facts["outputs"])
        )
        self._unsaved = None

    def _evaluate(self) -> dict[str, float]:
        config = self._config
        figures = {}
        policy = self._learner.policy()
        rules = config.tables()[0].as_arguments()
        games = config.evaluation_games
        agent = self._learner.agent(policy)
        for spec in config.curve_opponents():
            opponent = cardrl.load_agent(spec, config.game, trust_code=config.trust_code, **rules)
            match = cardrl.evaluate(config.game, agent, opponent, games, seed=MONITOR_SEED, **rules)
            figures[spec + WIN_RATE] = match.win_rate
            self._win_rate = f", wins {match.win_rate:.0%} against {spec}"
        if config.exact_exploitability:  # As it plays a match, and then as it samples its moves.
            for name, temperature in zip(EXPLOITABILITIES, (None, 1), strict=True):
                figures[name] = cardrl.exploitability(
                    config.game, agent, temperature=temperature, **rules
                )
        sign = -1 if config.keep_best in EXPLOITABILITIES else 1
        if config.keep_best and sign * figures[config.keep_best] > self._best:
            self._best = sign * figures[config.keep_best]
            facts = policy.facts | {"best": self._best}
            write_whole(self._folder.best, dataclasses.replace(policy, facts=facts).encode())
        return figures
