"""What an algorithm is given."""

import contextlib
import functools
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

import cardrl
from cardrl.agents.loading import load_player, saved_policy
from cardrl.agents.opponents import Opponents, as_list
from cardrl.agents.player import Player
from cardrl.agents.policy_files import SavedPolicy
from cardrl.common.checks import brief, number
from cardrl.common.memory import require_memory, reuse_freed_memory
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.errors import CardrlError
from cardrl_baselines.networks.factory import load_weights, network_maker
from cardrl_baselines.networks.generators import mark_as_worker
from cardrl_baselines.rollouts.collector import Autocast, RolloutCollector, Rollouts
from cardrl_baselines.rollouts.envs import LookaheadTables, TrainingEnv
from cardrl_baselines.runs.config import Config
from cardrl_baselines.runs.optimiser import Optimiser, hidden_matrices
from cardrl_baselines.runs.ranks import Ranks

Made = TypeVar("Made")


class Run:
    """What an `Algorithm` is given: one rank's share of a run, which makes the algorithm's parts.

    Attributes:
        config: The run's `Config`.
        device: Where to compute.
        rng: NumPy's generator, seeded for this rank.
        generator: PyTorch's generator on `device`, seeded for this rank.
        steps: The decisions that all ranks have made so far.
        seconds: The time that training has taken so far.
    """

    def __init__(self, config: Config, ranks: Ranks, steps: int = 0, seconds: float = 0.0) -> None:
        self.config = config
        self.device = ranks.device
        self.steps = steps
        self.seconds = seconds
        self._game = get_game(config.game)
        self._ranks = ranks
        # Each rank, and each resumed stretch, gets deals of its own.
        self.rng = np.random.default_rng([config.seed, ranks.rank, steps])
        self.generator = torch.Generator(self.device).manual_seed(self._new_seed())
        able = config.precision == "auto" and all(ranks.gathered(self._has_bfloat16()))
        bfloat16 = able or config.precision == "bfloat16"
        self._autocast = functools.partial(
            torch.autocast, self.device.type, torch.bfloat16, bfloat16, cache_enabled=False
        )
        self._precise: Autocast = self._autocast if bfloat16 else contextlib.nullcontext
        reuse_freed_memory()
        self.start_from: SavedPolicy | None = None
        """The policy to start from, unless the run is past its start."""
        if config.start_from is not None and steps == 0:
            size = config.tables()[0].num_players
            self.start_from = saved_policy(config.start_from, self._game, size)
        self._envs: list[TrainingEnv | LookaheadTables] = []
        self._fixed: list[Player] = []
        """The opponents of the config or of `set_opponents`: one for all seats, or one for each."""
        self._past: list[Any] = []
        if config.opponents.agents:
            self.set_opponents(
                cardrl.Pool(config.opponents.agents, config.opponents.weights or None)
            )
        self._workers = ThreadPoolExecutor(config.threads, initializer=mark_as_worker)
        self._logged: dict[str, list[Any]] = defaultdict(list)
        self._rates: list[float] = []
        # For the training loop:
        self.make_network = network_maker(self._game, config.tables()[0], config.network)
        self.optimisers: list[Optimiser] = []
        self.played_networks: list[nn.Module] = []

    @property
    def autocast(self) -> torch.autocast:
        """A new context in which networks compute with the config's `precision`."""
        return self._autocast()

    @property
    def layout(self) -> cardrl.Layout:
        """The `Layout` of the observations that the run's network gets."""
        if len(set(self.config.table_sizes)) > 1:
            raise CardrlError("a run with several table_sizes has a layout for each, and not one")
        return self._game.layout_under(self.config.tables()[0])

    @property
    def progress(self) -> float:
        """How much of the budget is spent, from 0 to 1."""
        return self.config.progress(self.steps, self.seconds)

    def between(self, first: float, last: float) -> float:
        """The value now of a schedule that moves linearly over the run.

        Args:
            first: Its value at the start.
            last: Its value when the budget is spent.
        """
        return first + self.progress * (last - first)

    def network(self) -> nn.Module:
        """A new network as the config describes it, with the weights of `start_from` if given."""
        options = self.config.tables()[0]
        network = self.make_network(self.device)
        if (source := self.start_from) is not None:
            has = source.game.id, source.options.memory_mode, source.options.encoding
            if has != (needs := (self._game.id, options.memory_mode, options.encoding)):
                raise CardrlError(
                    f"start_from needs a policy of {needs}, but {source.name} is {has}"
                )
            load_weights(network, source)
        return network

    def optimiser(
        self,
        network: nn.Module,
        learning_rate: float,
        *,
        final_learning_rate: float = 0.0,
        muon: bool = True,
        weight_decay: float = 0.0,
        max_grad_norm: float = 1.0,
    ) -> Optimiser:
        """An optimiser whose `minimise(loss)` takes a whole step, and returns the gradient's norm.

        It averages the gradient over the ranks, and clips it.

        Args:
            network: The module to train.
            learning_rate: The rate at the start.
            final_learning_rate: The rate at the end. A scheduler on the optimiser replaces both.
            muon: Whether Muon trains the hidden matrices. Adam trains all else.
            weight_decay: Decoupled weight decay of the matrices that Muon trains. Where it trains
                none, all weights decay, as in AdamW.
            max_grad_norm: The norm to which the gradient is clipped.
        """
        first = number("learning_rate", learning_rate, 0, 1e6)
        rates = first, number("final_learning_rate", final_learning_rate, 0, 1e6)
        num_actions = self._game.num_actions(self.config.tables()[0].num_players)
        hidden = hidden_matrices(network, num_actions) if muon else []
        average = self._ranks.average_gradients
        optimiser = Optimiser(
            network, hidden, rates, weight_decay, max_grad_norm, average, self._precise
        )
        self._ranks.follow_leader(network.parameters())
        optimiser.register_step_pre_hook(
            lambda *_: self._rates.append(float(optimiser.param_groups[0]["lr"]))
        )
        self.optimisers.append(optimiser)
        return optimiser

    def self_play(self, num_envs: int, *, transitions: bool = False) -> cardrl.SelfPlay:
        """A `cardrl.SelfPlay` with the config's rules, rewards and opponents.

        Args:
            num_envs: How many tables.
            transitions: Whether each step lists the decisions that it completed.
        """
        if len(self.config.table_sizes) > 1:
            raise CardrlError(
                "run.self_play makes tables of one size: for table_sizes, use rollouts"
            )
        return self._new_env(self.config.tables()[0], num_envs, transitions)

    def rollouts(
        self,
        network: nn.Module,
        tables: int,
        horizon: int,
        minibatch: int,
        *,
        true_cards: bool = False,
        skip_waiting: bool = False,
    ) -> Rollouts:
        """Tables of every size in the config, which `network` plays, feed-forward or recurrent.

        Their `collect(behaviour, trace_lambda)` plays, and their `minibatches(epochs)` yields the
        decisions with their lambda-returns.

        Args:
            network: The module whose outputs `behaviour` is shown.
            tables: Tables of each size.
            horizon: Decisions at each table in one `collect`.
            minibatch: Decisions in a minibatch.
            true_cards: Whether each minibatch has `true_cards`, for a critic or a belief head.
            skip_waiting: Whether a step leaves out the tables that wait for an opponent. That is
                far quicker against networks, but a `Choice` then has rows only for its `tables`.

        Raises:
            CardrlError: A rollout would not fit in memory.
        """
        layouts = [self._game.layout_under(options) for options in self.config.tables()]
        slots = max(np.prod(layout.blocks["slots"].entries) for layout in layouts)
        # A rollout is held twice while its buffer grows, and a pass keeps some layers' outputs.
        floats = 2 * tables * horizon * sum(layout.size for layout in layouts)
        rows = max(tables, min(minibatch, tables * horizon))
        floats += 4 * rows * int(slots) * self.config.network.slot_width
        self._require_room(4 * floats, f"A rollout of {tables:,} tables by {horizon:,} steps")
        envs = [self._new_env(options, tables) for options in self.config.tables()]
        collectors = [
            RolloutCollector(
                env, network, self.rng, self.device, self._precise, true_cards, skip_waiting
            )
            for env in envs
        ]
        self.played_networks.append(network)
        return Rollouts(collectors, tables, horizon, minibatch)

    def lookahead_tables(self, options: Options, count: int) -> LookaheadTables:
        """Tables for an algorithm that reads the hidden cards too.

        Args:
            options: Their rules, such as one of `config.tables()`.
            count: How many tables.
        """
        tables = LookaheadTables(self._game, options, count, self._new_seed(), self._share())
        self._add(tables)
        return tables

    def set_opponents(self, agents: Opponents | None) -> None:
        """Train against other agents, at all of the run's tables, from each one's next game on.

        They replace `opponents.agents`, and past selves play beside them. They hold
        `opponents.share` of the games, or all if the config gives no share. A checkpoint does not
        keep them, so an algorithm sets them again after a resume.

        Args:
            agents: An agent, a `Pool`, a list with one for each other seat, or `None` for none.
        """
        options = self.config.tables()[0]
        specs = [] if agents is None else as_list(agents, options)
        trusted = self.config.trust_code
        self._fixed = [load_player(spec, self._game, options, 0, trusted) for spec in specs]
        for env in self._envs:
            self._seat_opponents(env)

    def require_memory(self, num_bytes: float, what: str) -> None:
        """Refuse a buffer that cannot fit, with its size. A checkpoint makes two more copies.

        Args:
            num_bytes: The buffer's size.
            what: Its name in the error.
        """
        self._require_room(num_bytes, what, on_the_host=3)

    def start(self, job: Callable[..., Made], *arguments: Any) -> Callable[[], Made]:
        """Begin a job on another thread, if the config has several `threads`.

        Args:
            job: The function to call.
            *arguments: What to call it with.

        Returns:
            A function that waits for the job, and returns its result.
        """
        if self.config.threads == 1:
            return functools.partial(job, *arguments)
        return self._workers.submit(job, *arguments).result

    def log(self, **measures: Tensor | float) -> None:
        """Add to the metrics, which get each measure's mean over one `learn`.

        Args:
            **measures: One number for each name, as a float or a tensor.
        """
        for name, value in measures.items():
            held = value.detach() if isinstance(value, Tensor) else np.asarray(value)
            if math.prod(held.shape) != 1 or getattr(held.dtype, "kind", "f") not in "biuf":
                raise CardrlError(f"run.log needs one number for {name}, not {brief(value)}")
            self._logged[name].append(held.float() if isinstance(held, Tensor) else held.item())

    # The rest is for the training loop. Each `take_` covers the time since its last call.

    def set_past_opponents(self, agents: list[Any]) -> None:
        self._past = agents
        for env in self._envs:
            self._seat_opponents(env)

    def check_opponents(self) -> None:
        if (self._fixed or self._past) and not self._envs:
            raise CardrlError(
                "the run has opponents, but its algorithm has no tables at which they could play: "
                "make them with run.self_play or run.rollouts"
            )

    def take_measures(self) -> dict[str, float]:
        logged = self._logged
        self._logged = defaultdict(list)
        means = {name: sum(values) / len(values) for name, values in logged.items()}
        tensors = {
            k: v.float().sum().to(self.device) for k, v in means.items() if isinstance(v, Tensor)
        }
        fetched = torch.stack(list(tensors.values())).tolist() if tensors else []  # in one wait
        return means | dict(zip(tensors, fetched, strict=True))

    def take_learning_rate(self) -> dict[str, float]:
        rates = self._rates
        self._rates = []
        return {"learning_rate": statistics.fmean(rates)} if rates else {}

    def take_habits(self) -> dict[str, float]:
        counts: Counter[str] = Counter()
        for env in self._envs:
            counts.update(env.habits.take())
        rounds = counts.pop("rounds", 0)
        episodes = counts.pop("episodes", 0)
        returns = counts.pop("returns", 0)
        habits = {f"{name}_per_round": count / rounds for name, count in counts.items() if rounds}
        return habits | ({"episode_return": returns / episodes} if episodes else {})

    def _require_room(self, num_bytes: float, what: str, on_the_host: int = 1) -> None:
        require_memory(on_the_host * num_bytes, what)
        if self.device.type == "cuda" and num_bytes > (free := torch.cuda.mem_get_info()[0]):
            raise CardrlError(
                f"{what} would need {num_bytes / 2**30:,.1f} GiB on the GPU, "
                f"but only {free / 2**30:,.1f} GiB is free"
            )

    def _new_env(self, options: Options, num_envs: int, transitions: bool = False) -> TrainingEnv:
        reward = self.config.reward
        env = TrainingEnv(
            self.config.game,
            reward,
            functools.partial(self.between, reward.winning, reward.final_winning),
            num_envs=num_envs,
            seed=self._new_seed(),
            opponent_share=self._share(),
            transitions=transitions,
            trust_code=self.config.trust_code,
            **options.as_arguments(),
        )
        self._add(env)
        return env

    def _share(self) -> float:
        """The share of games against opponents, whenever there are any."""
        return self.config.opponents.share or 1.0

    def _add(self, env: TrainingEnv | LookaheadTables) -> None:
        self._envs.append(env)
        self._seat_opponents(env)

    def _seat_opponents(self, env: TrainingEnv | LookaheadTables) -> None:
        """Each past self is drawn as often as the fixed agents are on average."""
        past = self._past
        pools = [
            cardrl.Pool([fixed, *past], [len(fixed.members) or 1, *[1] * len(past)])
            for fixed in self._fixed
        ]
        if pools:
            env.set_opponents(pools if len(pools) > 1 else pools[0])
        else:
            env.set_opponents(cardrl.Pool(past) if past else None)

    def _new_seed(self) -> int:
        return int(self.rng.integers(2**63))

    def _has_bfloat16(self) -> bool:
        """In hardware, since emulating it is slow."""
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        if hasattr(torch.cpu, "get_capabilities"):
            return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        return bool(torch.cpu._is_avx512_bf16_supported())  # Older versions have only this name.
