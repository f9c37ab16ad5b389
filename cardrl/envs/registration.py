"""Making a game known to PettingZoo's and Gymnasium's `make`."""

import gymnasium
import pettingzoo


def register_envs(name: str, version: int) -> None:
    arguments = {"game": f"{name}-v{version}"}
    if hasattr(pettingzoo, "register"):  # Older releases have no `make`.
        pettingzoo.register("aec", f"cardrl/{name}-v{version}", "cardrl:env", kwargs=arguments)
    gymnasium.register(
        f"cardrl/{name.capitalize()}-v{version}",
        entry_point="cardrl.envs.single_seat:SingleSeatEnv",
        vector_entry_point="cardrl.envs.vector:SingleSeatVectorEnv",
        kwargs=arguments,
        # The env has its own order checks, and a wrapper would hide `action_masks` from trainers.
        order_enforce=False,
        disable_env_checker=True,
    )
