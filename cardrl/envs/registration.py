"""Making a game known to PettingZoo's and Gymnasium's `make`."""

import dataclasses

import gymnasium
import pettingzoo

from cardrl.core.game import Game
from cardrl.envs.fixed_settings import add_settings


def register_envs(game: Game) -> None:
    add_settings(field.name for field in dataclasses.fields(game.options))
    arguments = {"game": game.id}
    if hasattr(pettingzoo, "register"):  # Older releases have no `make`.
        pettingzoo.register("aec", f"cardrl/{game.id}", "cardrl:env", kwargs=arguments)
    gymnasium.register(
        f"cardrl/{game.id.capitalize()}",
        entry_point="cardrl.envs.single_seat:SingleSeatEnv",
        vector_entry_point="cardrl.envs.vector:SingleSeatVectorEnv",
        kwargs=arguments,
        # The env has its own order checks, and a wrapper would hide `action_masks` from trainers.
        order_enforce=False,
        disable_env_checker=True,
    )
