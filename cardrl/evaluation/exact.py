"""Exact answers for games that are small enough to solve."""

from typing import Any

import numpy as np

from cardrl.agents.bots import RandomBot
from cardrl.agents.dispatcher import AgentDispatcher
from cardrl.agents.equilibrium import Solution, solution_of
from cardrl.agents.loading import AgentSpec, load_player
from cardrl.agents.player import Player
from cardrl.agents.protocol import Seedable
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
    """
    chosen = get_game(game)
    options = chosen.options.parse(rules)
    tree = tree_of(chosen, as_solved(options))
    player = load_player(agent, chosen, options, 0, trust_code, temperature)
    if isinstance(player.agent, RandomBot):
        return tree.form.exploitability([seat.uniform for seat in tree.form.seats])
    if isinstance(player.agent, Solution) and player.temperature == 1:
        return tree.form.exploitability(player.agent.policies)
    if isinstance(player.agent, Seedable):
        raise _unknown_odds(player)
    # A view tells a seat its number, so an agent that reads views may play each seat differently.
    starters = (0, 1) if player.reads_seats else (0,)
    asked = _Asked(player, player.name, chosen, options, 0)
    total = len(starters) * sum(map(len, tree.information_sets))
    with progress_bar(total, "information sets", progress, unit_scale=True) as bar:
        policies = [[_policy(tree, asked, s, seat, bar) for seat in range(2)] for s in starters]
    return float(np.mean([tree.form.exploitability(pair) for pair in policies]))


class _Asked(Player):
    """A player that keeps the probabilities that it would sample from, and draws nothing."""

    latest: Array

    def _sample(self, probabilities: Array) -> Array:
        self.latest = probabilities
        return np.asarray(probabilities.argmax(axis=1))


def _policy(tree: Tree, player: _Asked, starter: int, seat: int, bar: Any) -> Array:
    """The player's policy for one of the tree's seats. It is asked only where its play can lead."""
    decisions = tree.form.seats[seat]
    found = tree.information_sets[seat]
    policy = np.zeros(decisions.starts[-1])
    policy[0] = 1
    for sets, _ in decisions.levels:
        reached = sets.start + np.flatnonzero(policy[decisions.parents[sets]])
        bar.update(sets.stop - sets.start - len(reached))
        for first in range(0, len(reached), AT_ONCE):
            some = reached[first : first + AT_ONCE]
            odds = _odds(tree, player, found[some], starter)
            for _ in range(ASKINGS - 1 if player.is_watched else 0):
                if not np.allclose(odds, _odds(tree, player, found[some], starter), atol=1e-4):
                    raise _unknown_odds(player)
            rows, actions = legal_actions(found["legal"][some])
            if not np.allclose(np.bincount(rows, odds[rows, actions]), 1, atol=1e-4):
                raise CardrlError(f"{player.name} gives some probability to an illegal action")
            ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
            policy[decisions.starts[some][rows] + ranks] = odds[rows, actions]
            bar.update(len(some))
    return policy


def _odds(tree: Tree, player: _Asked, found: Array, starter: int) -> Array:
    """Each action's probability at some information sets of one seat.

    A player that may remember is first taken through its earlier decisions in each game.
    """
    dispatcher = None
    seat = found["seat"][0] ^ starter
    odds = np.zeros((len(found), tree.game.num_actions(2)))
    player.keys_for(AT_ONCE, 2)
    for move, (tables, rows) in enumerate(tree.replay(found, starter)):
        dispatcher = dispatcher or AgentDispatcher(tables, [player], env_at)
        rows = rows[tables.actors(rows) == seat]
        if not player.reads_seats:
            rows = rows[found["length"][rows] == move]
        if len(rows):
            actions = dispatcher.choose(rows, tables.actors(rows))
            odds[rows] = player.latest if player.temperature else np.eye(odds.shape[1])[actions]
    return odds


def _unknown_odds(player: Player) -> CardrlError:
    return CardrlError(
        f"{player.name} draws its moves at random, and their probabilities are not known, so it "
        "cannot be measured exactly. An agent can tell them with a method probabilities, and be "
        "measured with temperature=1"
    )
