"""Exact answers for games that are small enough to solve."""

from typing import Any

import numpy as np

from cardrl.agents.bots import RandomBot
from cardrl.agents.dispatcher import AgentDispatcher
from cardrl.agents.equilibrium import Policies, Solution, TabularAgent, solution_of
from cardrl.agents.loading import AgentSpec, load_player
from cardrl.agents.player import Player
from cardrl.agents.trained import NetworkAgent
from cardrl.common.progress import progress_bar
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.envs.aec import env_at
from cardrl.errors import CardrlError
from cardrl.solver.tree import AT_ONCE, Tree, as_solved, legal_actions, tree_of

ASKINGS = 3
"""How often a user's agent is asked each question, to see that it always gives the same answer."""


def solve(game: str, **rules: Any) -> Solution:
    """Find an equilibrium of a small game: one round for two seats, such as `preset="mini"`.

    Args:
        game: `"kaboo"`.
        **rules: The game's options.

    Returns:
        An agent that plays the equilibrium, with its `value` to the starter, its `exploitability`
        and its number of `information_sets`.

    Raises:
        CardrlError: The game is too large to solve. The message says which options to shrink.

    Example:
        >>> solution = cardrl.solve("kaboo", preset="mini")
        >>> solution.exploitability <= 0.001
        True
    """
    chosen = get_game(game)
    return solution_of(chosen, as_solved(chosen.options.parse(rules)))


def exploitability(
    game: str,
    agent: AgentSpec,
    *,
    temperature: float | None = None,
    trust_code: bool = False,
    progress: bool = False,
    **rules: Any,
) -> float:
    """What a best response with perfect recall wins from `agent` in a small game, exactly.

    The agent is measured as it would play in a match, with its memory if it has one.

    Args:
        game: `"kaboo"`.
        agent: Anything that `load_agent` takes.
        temperature: That at which the agent samples its moves, as in `load_agent`.
        trust_code: Lets a policy file run the code that it names.
        progress: Shows a bar while the agent is asked for its moves.
        **rules: The game's options, such as `preset="mini"`.

    Returns:
        The best response's margin in points a round, as a mean over the two seats. It is zero for
        an equilibrium.

    Raises:
        CardrlError: The game is too large to solve, or the agent draws its moves at random with
            probabilities that it does not tell.
        AgentError: The agent crashed, or chose an illegal action.

    Example:
        >>> round(cardrl.exploitability("kaboo", "greedy", preset="mini"), 2)
        3.56
    """
    tree, policies = _measured(game, rules, agent, temperature, trust_code, progress)
    distinct = policies[:1] if policies[0] is policies[1] else policies
    return float(np.mean([tree.form.exploitability(pair) for pair in distinct]))


def best_response(game: str, agent: AgentSpec, *, trust_code: bool = False, **rules: Any) -> Any:
    """The agent that wins most from `agent` in a small game.

    It has a move at every position. Where `agent` never leads, it plays as it would against random
    moves.

    Args:
        game: `"kaboo"`.
        agent: Anything that `exploitability` can measure.
        trust_code: Lets a policy file run the code that it names.
        **rules: The game's options, such as `preset="mini"`.

    Returns:
        An agent for these rules, which always makes the same move in a position.

    Raises:
        CardrlError: As `exploitability` does.

    Example:
        >>> response = cardrl.best_response("kaboo", "greedy", preset="mini")
        >>> round(cardrl.exact_value("kaboo", response, "greedy", preset="mini"), 2)
        3.56
    """
    tree, policies = _measured(game, rules, agent, None, trust_code)

    def respond(rival: list[Array]) -> list[Array]:
        return [tree.by_key(s, tree.form.best_response(1 - s, rival[1 - s])) for s in range(2)]

    return TabularAgent(tree, "best response", [respond(policies[1]), respond(policies[0])])


def exact_value(
    game: str, agent: AgentSpec, opponent: AgentSpec, *, trust_code: bool = False, **rules: Any
) -> float:
    """What `agent` wins from `opponent` in a small game, exactly.

    Args:
        game: `"kaboo"`.
        agent: Anything that `exploitability` can measure.
        opponent: Another such agent.
        trust_code: Lets a policy file run the code that it names.
        **rules: The game's options, such as `preset="mini"`.

    Returns:
        The agent's margin in points a round, as a mean over the two seats. It is what the
        `score_margin` of a long match approaches.

    Raises:
        CardrlError: As `exploitability` does.
    """
    tree, own = _measured(game, rules, agent, None, trust_code)
    _, other = _measured(game, rules, opponent, None, trust_code)
    starting = [tree.form.value([own[seat][0], other[1 - seat][1]]) for seat in range(2)]
    following = [tree.form.value([other[1 - seat][0], own[seat][1]]) for seat in range(2)]
    return (sum(starting) - sum(following)) / 4


def _measured(
    game: str,
    rules: dict[str, Any],
    agent: AgentSpec,
    temperature: float | None,
    trust_code: bool,
    progress: bool = False,
) -> tuple[Tree, Policies]:
    chosen = get_game(game)
    options = chosen.options.parse(rules)
    tree = tree_of(chosen, as_solved(options))
    player = load_player(agent, chosen, options, 0, trust_code, temperature)
    player.rng = np.random.default_rng(0)  # Leave a loaded agent's own random numbers alone.
    return tree, _policies(tree, player, progress)


def _policies(tree: Tree, player: Player, progress: bool) -> Policies:
    agent = player.agent
    if player.members:
        members = [_policies(tree, member, progress) for member in player.members]
        return [_mixed(tree, [m[seat] for m in members], agent.weights) for seat in range(2)]
    if isinstance(agent, TabularAgent) and player.temperature == agent.temperature:
        return agent._policies
    if isinstance(agent, RandomBot):
        return [[sets.uniform for sets in tree.form.seats]] * 2
    # A view tells a seat its number, so an agent that reads views may play each seat differently.
    reads_views = player.reads_seats and not isinstance(agent, NetworkAgent)
    total = (1 + reads_views) * sum(map(len, tree.information_sets))
    with progress_bar(total, "information sets", progress, unit_scale=True) as bar:
        first = [_policy(tree, player, 0, role, bar) for role in range(2)]
        if not reads_views:
            return [first, first]
        return [first, [_policy(tree, player, 1, role, bar) for role in range(2)]]


def _mixed(tree: Tree, pairs: list[list[Array]], weights: Array) -> list[Array]:
    """A pool mixes its members' realisation plans. An average of their policies would be wrong."""
    return [
        sets.normalised(weights @ np.array([sets.plan(pair[role]) for pair in pairs]))
        for role, sets in enumerate(tree.form.seats)
    ]


def _policy(tree: Tree, player: Player, seat: int, role: int, bar: Any) -> Array:
    """The policy in `seat`, as the starter (role 0) or not. It is asked only where it can get."""
    sets = tree.form.seats[role]
    found = tree.information_sets[role]
    policy = np.zeros(sets.starts[-1])
    policy[0] = 1
    for level, _ in sets.levels:
        reached = level.start + np.flatnonzero(policy[sets.parents[level]])
        bar.update(level.stop - level.start - len(reached))
        for first in range(0, len(reached), AT_ONCE):
            some = reached[first : first + AT_ONCE]
            answer = _probabilities(tree, player, found[some], seat)
            for _ in range(ASKINGS - 1 if player.is_watched else 0):
                again = _probabilities(tree, player, found[some], seat)
                if not np.allclose(answer, again, atol=1e-4):
                    raise _unknown_probabilities(player)
            rows, actions = legal_actions(found["legal"][some])
            if not np.allclose(np.bincount(rows, answer[rows, actions]), 1, atol=1e-4):
                raise CardrlError(f"{player.name} gives some probability to an illegal action")
            ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
            policy[sets.starts[some][rows] + ranks] = answer[rows, actions]
            bar.update(len(some))
    return policy


def _probabilities(tree: Tree, player: Player, found: Array, seat: int) -> Array:
    """Each action's probability at some information sets of one role.

    A player that may remember is first taken through its earlier decisions in each game.
    """
    dispatcher = None
    answer = np.zeros((len(found), tree.game.num_actions(2)))
    player.keys_for(AT_ONCE, 2)
    for move, (tables, rows) in enumerate(tree.replay(found, found["seat"][0] ^ seat)):
        dispatcher = dispatcher or AgentDispatcher(tables, [player], env_at)
        rows = rows[tables.actors(rows) == seat]
        if not player.reads_seats:
            rows = rows[found["length"][rows] == move]
        if len(rows):
            answer[rows] = dispatcher.probabilities(rows, tables.actors(rows))
            if np.isnan(answer[rows]).any():
                raise _unknown_probabilities(player)
    return answer


def _unknown_probabilities(player: Player) -> CardrlError:
    return CardrlError(
        f"{player.name} draws its moves at random, and their probabilities are not known, so it "
        "cannot be measured exactly. An agent can tell them with a method probabilities, and be "
        "measured with temperature=1"
    )
