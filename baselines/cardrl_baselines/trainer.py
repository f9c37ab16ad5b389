"""The one training loop."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

from cardrl.agents.loading import saved_policy
from cardrl.common import user_code
from cardrl.common.checks import brief
from cardrl.common.files import PathLike, write_whole
from cardrl.common.settings import differences
from cardrl.core.registry import get_game
from cardrl.errors import CardrlError, warn
from cardrl_baselines.networks.forward import using_threads
from cardrl_baselines.networks.generators import borrowed_generators
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.policy import network_settings
from cardrl_baselines.runs.algorithm import Algorithm
from cardrl_baselines.runs.checkpoints import Checkpoint
from cardrl_baselines.runs.config import BUDGETS, Config
from cardrl_baselines.runs.config_files import upgrade
from cardrl_baselines.runs.folder import RunFolder
from cardrl_baselines.runs.learner import Learner
from cardrl_baselines.runs.ranks import Ranks
from cardrl_baselines.runs.reporter import Callback, Reporter, try_opponents

MAY_CHANGE = (
    *(*BUDGETS, "device", "precision", "threads", "checkpoint_seconds", "snapshots", "trust_code"),
    *("evaluations", "evaluation_games", "evaluation_opponents", "exact_exploitability"),
)
"""The settings that a resume may change."""
RESUME_ADVICE = ", or carry on with --resume"


def train(
    config: Config,
    out: PathLike,
    *,
    resume: bool = False,
    progress: bool = False,
    network: Callable[..., nn.Module] | None = None,
    algorithm: type[Algorithm] | None = None,
    callback: Callback | None = None,
) -> Path:
    """Train a policy by self-play.

    Args:
        config: The settings, as from `load_config`.
        out: The run's folder, which must be new or empty unless it is resumed.
        resume: Carries on the run in `out`, if it holds one.
        progress: Shows a progress bar.
        network: Your own network's class, instead of the config's.
        algorithm: Your own `Algorithm`, instead of the config's.
        callback: Gets each row of the metrics after the first update, on rank 0. It ends the run
            by returning `True`.

    Returns:
        The path of the policy file.

    Raises:
        CardrlError: A setting, the folder or the network is unfit, and nothing was written; or
            training diverged. Any error in training is raised after the last update is saved.

    Example:
        >>> from cardrl_baselines import load_config, train
        >>> config = load_config("kaboo", {"steps": 1, "ppo.tables": 8, "evaluations": 0})
        >>> train(config, "runs/example").name
        'policy.safetensors'
    """
    if callback is not None and not callable(callback):
        raise CardrlError(f"callback must be a function, not {brief(callback)}")
    own = {"network.factory": network, "algorithm": algorithm}
    folder = RunFolder(out)
    train_in(folder, config, resume, progress, callback=callback, own_code=own)
    return Ranks().run_on_rank_zero(lambda: folder.policy)


def train_in(
    folder: RunFolder,
    config: Config,
    resume: bool,
    progress: bool,
    source: Config | None = None,
    callback: Callback | None = None,
    own_code: dict[str, Any] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> bool:
    """Tells whether there was anything left to do.

    `source` is kept with the run. `own_code` has classes for the settings that name code. When
    `should_stop` says so, the run is saved and left unfinished, as after a signal.
    """
    with contextlib.ExitStack() as stack:
        # Threads set up in turn, since two may hand over different classes under one address.
        with borrowed_generators():
            user_code.require_not_loading("training")
            classes = (own_code or {}).items()
            asked = config.changed(
                {k: user_code.address_of(v) for k, v in classes if v is not None}
            )
            plan = Ranks().run_on_rank_zero(lambda: _plan(folder, asked, resume, stack))
            if plan is None:
                return False
            config, checkpoint = plan
            ranks = Ranks(config.device)
            stack.push(_note_failure)
            stack.enter_context(using_threads(config.threads))
            if ranks.device.type == "cuda":
                stack.enter_context(torch.cuda.device(ranks.device))
            learner = Learner(config, ranks, checkpoint)
        reporter = None
        caught: list[int] = []
        try_opponents(config, ranks.leads)

        def begin() -> None:
            nonlocal reporter
            with borrowed_generators(ranks.device):
                learner.check_round_trip(shaken=True)
            if checkpoint is None:  # Only now, so that a bad setting leaves nothing behind.
                stack.enter_context(folder.locked())
                folder.require_unused()
            _write_start(folder, learner, source, checkpoint is None)
            reporter = Reporter(learner, folder, progress, callback)
            stack.callback(reporter.close)
            reporter.begin()

        try:
            ranks.run_on_rank_zero(begin)
            with held_signals(caught.append):
                _loop(learner, reporter, lambda: bool(caught) or should_stop())
        except Exception as error:
            if reporter:
                with contextlib.suppress(Exception):  # The first error is the one to tell.
                    reporter.save_last_update()
            if not isinstance(error, FloatingPointError):
                raise
            raise CardrlError(
                f"training stopped after {learner.run.steps:,} steps because {error}. The last "
                f"good update is kept in {folder.path}; a lower learning rate may help"
            ) from None
    if caught:
        signal.raise_signal(caught[0])
    return True


def _note_failure(kind: type[BaseException] | None, *_: object) -> None:
    Ranks.failed |= kind is not None


def _loop(learner: Learner, reporter: Any, should_stop: Callable[[], bool]) -> None:
    """Only the leader has a `reporter`."""
    run = learner.run
    ranks = learner.ranks
    started = time.perf_counter() - run.seconds
    saved_at = run.seconds
    stopping = False
    unchecked = True
    while run.progress < 1 and not stopping:
        steps, logged = learner.learn()
        each = ranks.gathered((steps, time.perf_counter() - started, should_stop()))
        all_steps, clocks, signalled = zip(*each, strict=True)
        run.steps = run.steps + sum(all_steps)
        run.seconds = clocks[0]
        stopping = any(signalled)
        due = (
            run.seconds - saved_at >= run.config.checkpoint_seconds or stopping or run.progress == 1
        )
        saved_at = run.seconds if due else saved_at
        own = run.take_learning_rate()
        if due and ranks.count > 1:
            own["rank_drift"] = ranks.drift(learner.algorithm.network.parameters())
        if unchecked:  # Learning may have moved a tensor that no file would hold.
            ranks.run_on_rank_zero(learner.check_round_trip)
            unchecked = False
        stopping |= ranks.run_on_rank_zero(lambda: reporter.report(logged, own, due))  # noqa: B023


@contextlib.contextmanager
def held_signals(note: Callable[[int], None]) -> Iterator[None]:
    """Note the first Ctrl-C or SIGTERM, so that a checkpoint can be written. A second one acts."""

    def catch(number: int, _frame: object) -> None:
        note(number)
        handlers.close()

    with contextlib.ExitStack() as handlers:
        may_catch = threading.current_thread() is threading.main_thread()
        for number in (signal.SIGINT, signal.SIGTERM):
            if may_catch and signal.getsignal(number) not in (None, signal.SIG_IGN):
                handlers.callback(signal.signal, number, signal.signal(number, catch))
        yield


def _plan(
    folder: RunFolder, config: Config, resume: bool, stack: contextlib.ExitStack
) -> tuple[Config, Checkpoint | None] | None:
    """The settings to train under and the checkpoint to go on from, if there is work to do."""
    if not (resume and folder.holds_a_run()):
        folder.require_unused(RESUME_ADVICE)
        return _with_adopted_network(config, None), None
    stack.enter_context(folder.locked())
    checkpoint = folder.last_good_checkpoint()
    # The checkpoint's own record comes first, because the folder's file may have been edited.
    trained = Config.parse(upgrade(checkpoint.config)) if checkpoint.config else folder.config()
    config = _with_adopted_network(config, trained.network)
    changed = differences(trained.as_dict(), config.as_dict()).items()
    # The network's file may have moved. The checkpoint's outputs will show if it is another.
    free = (*MAY_CHANGE, "network.factory") if checkpoint.outputs else MAY_CHANGE
    refused = [f"{k!r} ({new!r}, not {old!r})" for k, (old, new) in changed if k not in free]
    if refused:
        raise CardrlError(
            f"{folder.path} cannot be resumed with a different {', '.join(refused)}. Only "
            f"{', '.join(MAY_CHANGE)} may change. The run's own settings are in its config.toml; "
            f"for others, start a new run with --set start_from={folder.policy}"
        )
    if config.progress(checkpoint.steps, checkpoint.seconds) < 1 or not folder.has_a_good_policy():
        return config, checkpoint
    warn(
        f"{folder.path} has spent its budget, with {checkpoint.steps:,} steps in "
        f"{checkpoint.seconds:.0f} s, so nothing was trained. To go on, raise steps or seconds"
    )
    return None


def _with_adopted_network(config: Config, resumed: NetworkSettings | None) -> Config:
    """`start_from` brings its network along, unless the config names code of its own."""
    if config.start_from is None or config.network.factory is not None:
        return config
    if resumed and resumed.factory and not config.trust_code:
        raise CardrlError(
            f"resuming this run would run {resumed.factory}, which only its folder names. "
            "If you trust that code, set trust_code or pass --trust-code"
        )
    size = config.tables()[0].num_players
    network = resumed or network_settings(
        saved_policy(config.start_from, get_game(config.game), size), config.trust_code
    )
    for name, (own, given) in differences(network.as_dict(), config.network.as_dict()).items():
        if f"network.{name.partition('.')[0]}" in config.named:
            raise CardrlError(
                f"network.{name} is {given!r}, but start_from brings {own!r} with the weights of "
                f"{config.start_from}: leave that setting out"
            )
    return config.changed({"network": network.as_dict()})


def _write_start(folder: RunFolder, learner: Learner, source: Config | None, new: bool) -> None:
    """A new run's first files, or what a resumed one's lack. The config makes the folder a run."""
    policy = learner.policy()
    if new:
        checkpoint = dataclasses.replace(learner.checkpoint(), outputs=policy.facts["outputs"])
        folder.save_checkpoint(checkpoint)
    folder.save_setup(learner.config, source, learner.code)
    if not folder.has_a_good_policy():
        write_whole(folder.policy, policy.encode())
    if not new and learner.run.progress < 1:
        folder.keep_policy(policy)
