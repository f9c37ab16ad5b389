"""The exact solver beside OpenSpiel, and what it says of the baselines and of `cardrl exploit`."""

import resource
import tempfile
import time
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

import cardrl
from benchmarks.timing import Race, table
from cardrl.core.table import Table
from cardrl.games.kaboo import GAME, solving
from cardrl.solver.tree import as_solved, tree_of

SEEDS = (1, 2, 3)
POOL = {"random": 0.25, "greedy": 0.75}
RESPONSE_STEPS, RESPONSE_GAMES = 1_000_000, 100_000


class Efg:
    """`mini` as EFG text. Its information sets come from the seats' views, not from the solver."""

    def __init__(self) -> None:
        self.options = cast("Any", as_solved(GAME.options.parse({"preset": "mini"})))
        self.lines = ['EFG 2 R "mini" { "starter" "other" }']
        self.tables: list[dict[tuple[Any, ...], tuple[int, Table]]] = [{}, {}]
        """By seat and memory: the number of that information set, and a table in it."""
        deals = list(solving.deals(self.options, 0))
        self._chance([chance for _, chance in deals])
        for setup, _ in deals:
            dealt = Table(GAME, self.options)
            dealt.start(0, 0, setup)
            self._visit(dealt, [(0,), (1,)])

    def _chance(self, odds: list[float]) -> None:
        listed = " ".join(f'"{i}" {chance:.17f}' for i, chance in enumerate(odds))
        self.lines.append(f'c "" {len(self.lines)} "" {{ {listed} }} 0')

    def _visit(self, at: Table, memories: list[tuple[Any, ...]]) -> None:
        if at.records["over"][0]:
            won = at.records["rewards"][0, 0]
            self.lines.append(f't "" {len(self.lines)} "" {{ {won} {-won} }}')
            return
        seat, row, view = at.actor, np.zeros(1, np.int64), at.public_view(at.actor)
        memory = (*memories[seat], repr([view[key] for key in ("hands", "held", "history")]))
        number, _ = self.tables[seat].setdefault(memory, (len(self.tables[seat]) + 1, at))
        actions = np.flatnonzero(at.observe(seat)["action_mask"])
        names = " ".join(f'"{i}"' for i in range(len(actions)))  # So OpenSpiel keeps the order.
        self.lines.append(f'p "" {seat + 1} {number} "<{seat}.{number}>" {{ {names} }} 0')
        for action in actions[:, None]:
            (odds,) = solving.chance_outcomes(at.records, row, action)
            if np.count_nonzero(odds) > 1:
                self._chance(odds[odds > 0].tolist())
            later = [(seat, number, *action) if s == seat else memories[s] for s in range(2)]
            for outcome in np.argwhere(odds):
                after = at.clone()
                solving.play(after.as_tables(), row, action, outcome)
                self._visit(after, later)

    def odds(self, agent: Any) -> dict[str, Any]:
        """The probabilities of the legal actions of `"random"`, `"greedy"` or the solution."""
        found, greedy = {}, cardrl.load_agent("greedy", "kaboo")
        for number, at in [*self.tables[0].values(), *self.tables[1].values()]:
            rows, mask = at.as_tables().observe(np.array([0]), np.array([at.actor]), "tracked")
            if agent == "random":
                odds = mask / mask.sum()
            elif agent == "greedy":
                odds = np.eye(mask.size)[greedy.act(rows, mask)]
            else:
                seats = _Seats([SimpleNamespace(view=lambda at=at: at.public_view(at.actor))])
                seats.observations = at.observe(at.actor)["observation"][None]
                seats.action_masks = mask
                odds = agent.probabilities_at(seats).astype(float)
            found[f"{at.actor}.{number}"] = odds[mask != 0] / odds.sum()
        return found


class _Seats(list[Any]):
    observations: Any
    action_masks: Any


def against_open_spiel() -> str:
    import pyspiel

    efg, solution = Efg(), cardrl.solve("kaboo", preset="mini")
    game = pyspiel.load_efg_game("\n".join(efg.lines) + "\n")
    uniform, rows = pyspiel.UniformRandomPolicy(game).policy_table(), []
    policies = {}
    for agent in ("random", "greedy", solution):
        odds, theirs = efg.odds(agent), {}
        for state, listed in uniform.items():
            chances = odds[state.partition("<")[2].partition(">")[0]]
            theirs[state] = [(a, p) for (a, _), p in zip(sorted(listed), chances, strict=True)]
        policies[agent] = theirs
        policy = pyspiel.TabularPolicy(theirs)
        ours = cardrl.exploitability("kaboo", agent, preset="mini")
        figures = ours, pyspiel.exploitability(game, policy)
        rows.append([f"`{getattr(agent, 'name', agent)}`", *(f"{x:.6f}" for x in figures)])
    pool = cardrl.Pool(list(POOL), list(POOL.values()))
    mixed = _open_spiels_mixture(game, [policies[name] for name in POOL], pool.weights)
    figures = cardrl.exploitability("kaboo", pool, preset="mini"), mixed
    rows.append(["A pool of `random` and `greedy`, 1 to 3", *(f"{x:.6f}" for x in figures)])
    rows.append(["Information sets", f"{solution.information_sets:,}", f"{len(uniform):,}"])
    entrants = {
        "ours": lambda: int(cardrl.exploitability("kaboo", solution, preset="mini") < 1),
        "theirs": lambda: int(pyspiel.exploitability(game, policy) < 1),
    }
    race = Race(entrants, rounds=3, seconds=2)
    times = [f"{1000 / race.rate(name):,.1f} ms" for name in entrants]
    rows.append([f"One exploitability: {race.ratio('ours', 'theirs'):,.0f} times as fast", *times])
    return table(["`mini`", "cardrl", "OpenSpiel"], rows)


def _open_spiels_mixture(game: Any, members: list[dict[str, Any]], weights: list[float]) -> float:
    """The exploitability of a pool, which OpenSpiel's own aggregator turns into one policy."""
    from open_spiel.python import policy
    from open_spiel.python.algorithms import exploitability, policy_aggregator

    def as_policy(member: dict[str, Any]) -> Any:
        return policy.tabular_policy_from_callable(
            game, lambda state: dict(member[state.information_state_string()])
        )

    policies = list(map(as_policy, members))
    aggregator = policy_aggregator.PolicyAggregator(game, epsilon=1e-40)
    mixed = aggregator.aggregate([0, 1], [policies, policies], [weights, weights])
    return float(exploitability.exploitability(game, mixed))


def presets() -> str:
    """Run it in a process of its own, for the peak memory to be its own."""
    rows = []
    for preset in ("mini", "small"):
        started = time.process_time()
        tree = tree_of(GAME, as_solved(GAME.options.parse({"preset": preset})))
        walked = time.process_time()
        solution = cardrl.solve("kaboo", preset=preset)
        times = walked - started, time.process_time() - walked
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        row = [f"`{preset}`", f"{tree.num_nodes:,}", f"{solution.information_sets:,}"]
        row += [*(f"{seconds:.1f} s" for seconds in times), f"{peak:.1f} GB"]
        row += [f"{solution.value:.4f}", f"{solution.exploitability:.4f}"]
        for agent in (solution, "random", "greedy", "expert", "master"):
            likeliest = 0 if agent is solution else None
            found = cardrl.exploitability("kaboo", agent, temperature=likeliest, preset=preset)
            row.append(f"{found:.3f}")
        rows.append(row)
    header = ["", "Nodes", "Information sets", "Walk", "Solve", "Peak memory", "Value"]
    agents = ["Its likeliest moves", "`random`", "`greedy`", "`expert`", "`master`"]
    return table([*header, "The solution", *agents], rows)


def shares(*names: str) -> str:
    """What share of the exact figure the best response of `cardrl exploit` wins on `small`."""
    from cardrl_baselines.exploit import exploit

    rows = []
    rules = GAME.options.parse({"preset": "small"}).as_dict()
    for name in names or ("greedy", "expert"):
        exact = cardrl.exploitability("kaboo", name, preset="small")
        row = [f"`{name}`", f"{exact:.2f}"]
        for seed in SEEDS:
            changes = {"steps": RESPONSE_STEPS, "evaluations": 0, "seed": seed}
            with tempfile.TemporaryDirectory() as folder:
                result = exploit("kaboo", name, rules, changes, folder, RESPONSE_GAMES)
            low, high = np.array(result.score_margin_ci) / exact
            row.append(f"{result.score_margin / exact:.0%} ({low:.0%} to {high:.0%})")
        rows.append(row)
    return table(["Against", "Exact", *(f"Found, seed {seed}" for seed in SEEDS)], rows)
