"""What the leading rank writes and shows while a run goes on."""

import math
from typing import Any

import cardrl
from cardrl.progress import progress_bar
from cardrl_baselines.runs.config import Config
from cardrl_baselines.runs.folder import RunFolder
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.metrics import Metrics

MONITOR_SEED = 2**40
"""The matches shown during training have deals of their own, apart from any evaluation's."""
LOGS_IN_A_RUN = 500


def try_opponents(config: Config) -> None:
    """Play a little with every agent that a run meets: to check it, and to compile it first."""
    rules: dict[str, Any] = config.tables()[0].as_arguments() | {"rounds": 1, "turn_limit": 1}
    rules.pop("target", None)  # It has no effect on one round.
    monitors = config.evaluation_opponents if config.evaluations else ()
    for spec in (*monitors, *config.opponents.agents):
        agent = cardrl.load_agent(spec, config.game, trust_code=config.trust_code, **rules)
        cardrl.evaluate(config.game, agent, agent, 1, **rules)
    play = cardrl.SelfPlay(config.game, 1, **rules)
    play.step(play.reset().action_mask.argmax(axis=1))


class Reporter:
    def __init__(self, learner: Learner, folder: RunFolder, shown: bool) -> None:
        self._learner, self._folder, self._config = learner, folder, learner.config
        run = self._run = learner.run
        self._metrics = Metrics(folder.path, run.steps)
        self._last = (run.progress, run.steps, run.seconds)
        self._win_rate = ""
        shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        self._bar = progress_bar(1, "", shown, desc=self._config.game, bar_format=shape)

    def report(self, measures: dict[str, float], forced: bool) -> None:
        run, config, (progress, steps, seconds) = self._run, self._config, self._last

        def passed(marks: int) -> bool:
            return math.floor(run.progress * marks) > math.floor(progress * marks)

        if not (forced or any(map(passed, (LOGS_IN_A_RUN, config.evaluations, config.snapshots)))):
            return
        speed = (run.steps - steps) / (run.seconds - seconds)
        row = {"steps": run.steps, "seconds": run.seconds, "steps_per_second": speed}
        if passed(config.evaluations):
            row |= self._win_rates()
        if passed(config.snapshots):
            self._folder.save_snapshot(run.steps, self._learner.policy().encode())
        self._metrics.log(row | measures | run.take_habits())
        self._last = (run.progress, run.steps, run.seconds)
        self._bar.set_postfix_str(f"{speed:,.0f} steps/s{self._win_rate}", refresh=False)
        self._bar.update(run.progress - self._bar.n)

    def save(self) -> None:
        self._folder.save(self._learner.checkpoint(), self._learner.policy().encode())

    def draw(self) -> None:
        self._metrics.draw()

    def close(self) -> None:
        self._bar.close()
        self._metrics.close()

    def _win_rates(self) -> dict[str, float]:
        config, rates = self._config, {}
        rules, games = config.tables()[0].as_arguments(), config.evaluation_games
        agent = self._learner.policy().agent(trust_code=True)
        for spec in config.evaluation_opponents:
            opponent = cardrl.load_agent(spec, config.game, trust_code=config.trust_code, **rules)
            match = cardrl.evaluate(config.game, agent, opponent, games, seed=MONITOR_SEED, **rules)
            rates[f"{spec}_win_rate"] = match.win_rate
            self._win_rate = f", wins {match.win_rate:.0%} against {spec}"
        return rates
