"""What the leading rank writes and shows while a run goes on."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable

import numpy as np

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl.common.files import write_whole
from cardrl.common.progress import progress_bar
from cardrl.core.options import merged_rules
from cardrl_baselines.networks.generators import GeneratorState
from cardrl_baselines.runs.checkpoints import Checkpoint
from cardrl_baselines.runs.config import EXPLOITABILITIES, WIN_RATE, Config
from cardrl_baselines.runs.folder import RunFolder
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.metrics import Metrics

MONITOR_SEED = 2**40
"""The matches shown during training have deals of their own, apart from any evaluation's."""
LOGS_IN_A_RUN = 500
MATCH_FIGURES = (WIN_RATE, f"{WIN_RATE}_low", f"{WIN_RATE}_high", "_score_margin")
COPYING_SECONDS = 1.0
COPYING_SHARE = 0.02
"""Each update is copied in case the next one fails, as far as this much of the time allows."""
BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
Callback = Callable[[dict[str, float]], object]


def try_opponents(config: Config, leads: bool) -> None:
    """Play a little with every agent that a run meets: to check it, and to compile it first."""
    rules = merged_rules(config.tables()[0].as_arguments(), {"rounds": 1, "turn_limit": 1})
    for spec in config.agents():
        with GeneratorState(MONITOR_SEED).in_use():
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
        self._metrics = Metrics(folder.path, run.steps, 1 / learner.config.tables()[0].num_players)
        self._last = (run.progress, run.steps, run.seconds)
        self._win_rate = ""
        self._copying = 0.0
        self._best = -math.inf
        self._unsaved: tuple[SavedPolicy, Checkpoint] | None = None
        if self._config.keep_best:
            with contextlib.suppress(cardrl.CardrlError, KeyError):
                self._best = SavedPolicy.read(folder.best).facts["best"]
        self._bar = progress_bar(1, "", shown, desc=self._config.game, bar_format=BAR_FORMAT)

    def begin(self) -> None:
        """Put the untrained policy on the curve. The callback is not shown this row."""
        if self._config.evaluations and not (self._learner.run.steps or self._metrics.rows):
            self._metrics.log({"steps": 0, "seconds": 0.0} | self._evaluate())

    def report(self, logged: dict[str, float], own: dict[str, float], due: bool) -> bool:
        """After an update, with what the algorithm `logged` and the run's `own` measures.

        It saves the run if that is `due`. Returns whether the callback has ended the run.
        """
        learner = self._learner
        config = self._config
        progress, steps, seconds = self._last
        run = learner.run
        if self._copying < COPYING_SECONDS + COPYING_SHARE * run.seconds:
            started = time.perf_counter()
            self._unsaved = learner.copy_policy(), learner.checkpoint()
            self._copying += time.perf_counter() - started

        def passed(marks: int) -> bool:
            return math.floor(run.progress * marks) > math.floor(progress * marks)

        if not (due or any(map(passed, (LOGS_IN_A_RUN, config.evaluations, config.snapshots)))):
            return False
        speed = (run.steps - steps) / (run.seconds - seconds)
        row = {"steps": run.steps, "seconds": run.seconds, "steps_per_second": speed}
        row |= own | run.take_habits() | (self._evaluate() if passed(config.evaluations) else {})
        taken = {*row, "rank_drift"}
        taken.update(name + end for name in config.curve_opponents() for end in MATCH_FIGURES)
        taken.update(EXPLOITABILITIES if config.exact_exploitability else ())
        for name, value in logged.items():
            row.setdefault(f"algorithm_{name}" if name in taken else name, value)
        if passed(config.snapshots):
            policy = learner.policy()
            self._folder.save_snapshot(run.steps, policy, policy.encode())
        self._metrics.log(row)
        self._last = (run.progress, run.steps, run.seconds)
        self._bar.set_postfix_str(f"{speed:,.0f} steps/s{self._win_rate}", refresh=False)
        self._bar.update(run.progress - self._bar.n)
        answer = self._callback(dict(row)) if self._callback else None
        ended = isinstance(answer, bool | np.bool_) and bool(answer)
        if due or ended:
            policy = learner.policy()
            policy.facts["ended_by_callback"] = ended
            self._save(policy, learner.checkpoint())
        if ended or run.progress == 1:
            self._metrics.draw()
        return ended

    def save_last_update(self) -> None:
        """After an error, which may have left the network half changed and its device unusable."""
        if self._unsaved is not None:
            policy, checkpoint = self._unsaved
            if "outputs" not in policy.facts:
                self._learner.add_outputs(policy)
            self._save(policy, checkpoint)

    def close(self) -> None:
        self._bar.close()
        self._metrics.close()

    def _save(self, policy: SavedPolicy, checkpoint: Checkpoint) -> None:
        """The policy goes first, so that a killed run's is never older than its checkpoint."""
        self._unsaved = policy, checkpoint  # If this fails, no earlier copy may be saved over it.
        write_whole(self._folder.policy, policy.encode())
        self._folder.save_checkpoint(
            dataclasses.replace(checkpoint, outputs=policy.facts["outputs"])
        )
        self._unsaved = None

    def _evaluate(self) -> dict[str, float]:
        config = self._config
        figures: dict[str, float] = {}
        policy = self._learner.policy()
        rules = config.tables()[0].as_arguments()
        games = config.evaluation_games
        agent = self._learner.agent(policy)
        for name, opponent in config.curve_opponents().items():
            with GeneratorState(MONITOR_SEED).in_use():  # A user's agent may draw from them.
                match = cardrl.evaluate(
                    config.game,
                    agent,
                    opponent,
                    games,
                    seed=MONITOR_SEED,
                    trust_code=config.trust_code,
                    **rules,
                )
            values = match.win_rate, *match.win_rate_ci, match.score_margin
            figures |= {name + end: each for end, each in zip(MATCH_FIGURES, values, strict=True)}
            self._win_rate = f", wins {match.win_rate:.0%} against {name}"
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
