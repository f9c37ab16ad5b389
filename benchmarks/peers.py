"""Other card environments: two players, an observation and the legal moves at each decision.

All pick with the same cheap `random.choice`, though rlskyjo's own sampler is slower.
"""

import random
from typing import Any

from benchmarks.timing import Work


def rlskyjo() -> Work:
    from rlskyjo.game.skyjo import SkyjoGame

    game = SkyjoGame(num_players=2)

    def play() -> int:
        game.reset()
        steps = 0
        while not game.is_terminated:
            player, _ = game.expected_action
            _, mask = game.collect_observation(player)
            game.act(player, random.choice(mask.nonzero()[0]))
            steps += 1
        return steps

    return play


def open_spiel(name: str, **options: Any) -> Work:
    import pyspiel

    game = pyspiel.load_game(name, options)

    def play() -> int:
        state = game.new_initial_state()
        steps = 0
        while not state.is_terminal():
            if not state.is_chance_node():  # Chance in these games is uniform, and is not a step.
                state.observation_tensor()
                steps += 1
            state.apply_action(random.choice(state.legal_actions()))
        return steps

    return play


def rlcard_uno() -> Work:
    import rlcard

    env = rlcard.make("uno")

    def play() -> int:
        state, _ = env.reset()
        steps = 0
        while not env.is_over():
            state, _ = env.step(random.choice(list(state["legal_actions"])))
            steps += 1
        return steps

    return play


def aec(env: Any) -> Work:
    """Any PettingZoo env with an action mask, ours too."""

    def play() -> int:
        env.reset()
        steps = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(random.choice(observation["action_mask"].nonzero()[0]))
                steps += 1
        return steps

    return play
