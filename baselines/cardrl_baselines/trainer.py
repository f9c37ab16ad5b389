"""The one training loop."""

import contextlib
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import nn

from cardrl import user_code
from cardrl.agents.loading import saved_policy
from cardrl.core.registry import get_game
from cardrl.dotted import differences
from cardrl.errors import CardrlError
from cardrl.files import PathLike
from cardrl_baselines.networks.calling import using_threads
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.policy import network_settings
from cardrl_baselines.runs.algorithm import Algorithm
from cardrl_baselines.runs.checkpoints import Checkpoint
from cardrl_baselines.runs.config import BUDGETS, Config
from cardrl_baselines.runs.folder import RunFolder
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.ranks import Ranks
from cardrl_baselines.runs.reporter import Reporter, try_opponents

MAY_CHANGE = (
    *(*BUDGETS, "device", "precision", "threads", "checkpoint_seconds", "snapshots"),
    *("evaluations", "evaluation_games", "evaluation_opponents", "trust_code"),
)
"""The settings that a resume may change."""


def train(
    config: Config,
    out: PathLike,
    *,
    resume: bool = False,
    progress: bool = False,
    network: Callable[..., nn.Module] | None = None,
    algorithm: type[Algorithm] | None = None,
) -> Path:
    """Train into the new folder `out`, or carry on the run in it. Returns the policy's path.

    `network` and `algorithm` are classes of your own, to use instead of the config's.
    """
    own = {"network.factory": network, "algorithm": algorithm}
    named = {key: user_code.address_of(code) for key, code in own.items() if code is not None}
    folder = RunFolder(out)
    train_in(folder, config.changed(named), resume, progress)
    return folder.policy


def train_in(
    folder: RunFolder, config: Config, resume: bool, progress: bool, source: Config | None = None
) -> bool:
    """Tells whether there was any budget left to train on. `source` is kept with the run."""
    user_code.require_not_loading("training")
    with contextlib.ExitStack() as stack:
        stack.enter_context(using_threads(config.threads))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        ranks = stack.enter_context(contextlib.closing(Ranks(config.device)))
        config = _with_adopted_network(config, folder if resume else None)
        if ranks.leads and resume:
            folder.config()  # The lock must not leave its file in a folder that holds no run.
            stack.enter_context(folder.locked())
        elif ranks.leads:
            folder.require_empty()
        checkpoint = ranks.leaders(_to_resume(folder, config) if resume and ranks.leads else None)
        if checkpoint and config.progress(checkpoint.steps, checkpoint.seconds) == 1:
            warnings.warn(
                f"{folder.path} has spent its budget, with {checkpoint.steps:,} steps in "
                f"{checkpoint.seconds:.0f} s, so nothing was trained. "
                "To go on, raise steps or seconds",
                stacklevel=3,
            )
            return False
        learner, reporter = Learner(config, ranks, checkpoint), None
        try_opponents(config)
        if ranks.leads and not resume:  # Only now, so that a bad setting leaves nothing behind.
            stack.enter_context(folder.locked())
            folder.require_empty()
        if ranks.leads:
            folder.keep_policy()
            folder.save_config(config, source)
            reporter = stack.enter_context(contextlib.closing(Reporter(learner, folder, progress)))
        try:
            with _held_signals() as caught:
                _loop(learner, reporter, caught)
        except FloatingPointError as error:
            raise CardrlError(
                f"training stopped after {learner.run.steps:,} steps because {error}. The last "
                f"good checkpoint in {folder.path} is kept; a lower learning rate may help"
            ) from None
    if caught:
        signal.raise_signal(caught[0])
    return True


@contextlib.contextmanager
def _held_signals() -> Iterator[list[int]]:
    """Note the first Ctrl-C or SIGTERM, so that a checkpoint can be written. A second one acts."""
    caught: list[int] = []

    def catch(number: int, _frame: object) -> None:
        caught.append(number)
        handlers.close()

    with contextlib.ExitStack() as handlers:
        may_catch = threading.current_thread() is threading.main_thread()
        for number in (signal.SIGINT, signal.SIGTERM):
            if may_catch and signal.getsignal(number) not in (None, signal.SIG_IGN):
                handlers.callback(signal.signal, number, signal.signal(number, catch))
        yield caught


def _loop(learner: Learner, reporter: Reporter | None, caught: list[int]) -> None:
    run, ranks = learner.run, learner.ranks
    started, saved_at, stopping = time.perf_counter() - run.seconds, run.seconds, False
    if reporter and run.steps == 0:
        reporter.save()
    while run.progress < 1 and not stopping:
        steps, measures = learner.learn()
        clock = (time.perf_counter() - started) * ranks.leads
        all_steps, run.seconds, signalled = ranks.totals(steps, clock, len(caught))
        run.steps, stopping = run.steps + int(all_steps), signalled > 0
        overdue = run.seconds - saved_at >= run.config.checkpoint_seconds
        due = overdue or stopping or run.progress == 1
        if due and ranks.count > 1:
            measures["rank_drift"] = ranks.drift(list(learner.algorithm.network.parameters()))
        if reporter:
            reporter.report(measures, forced=due)
        if reporter and due:
            reporter.save()
        saved_at = run.seconds if due else saved_at
    if reporter and not stopping:
        reporter.draw()


def _with_adopted_network(config: Config, resumed: RunFolder | None) -> Config:
    """`start_from` brings its network along, unless the config names code of its own."""
    if config.start_from is None or config.network.factory is not None:
        return config
    if resumed is not None:
        network = resumed.config().network
    else:
        source = saved_policy(
            config.start_from, get_game(config.game), config.tables()[0].num_players
        )
        network = network_settings(source, config.trust_code)
    if config.network not in (network, NetworkSettings()):
        warnings.warn(f"[network] gives way to that of {config.start_from}", stacklevel=4)
    return config.changed({"network": network.as_dict()})


def _to_resume(folder: RunFolder, config: Config) -> Checkpoint | None:
    checkpoint = folder.last_good_checkpoint()
    recorded = checkpoint and checkpoint.config  # The folder's file may have been edited.
    trained = Config.parse(recorded) if recorded else folder.config()
    changed = differences(trained.as_dict(), config.as_dict()).items()
    refused = [f"{k!r} ({new!r}, not {old!r})" for k, (old, new) in changed if k not in MAY_CHANGE]
    if refused:
        raise CardrlError(
            f"{folder.path} cannot be resumed with a different {', '.join(refused)}. Only "
            f"{', '.join(MAY_CHANGE)} may change; for the rest, start a new run with "
            f"--set start_from={folder.policy}"
        )
    return checkpoint
