"""What agents decide about jobs: how many games a chunk has, and whether they can be copied."""

from collections.abc import Iterable

from cardrl.agents.player import Player
from cardrl.agents.text import TextAgent
from cardrl.common.checks import check_int
from cardrl.common.jobs import require_copyable
from cardrl.errors import CardrlError, warn

GAMES_PER_CHUNK = 4096
"""A chunk ends with few tables in play, which is slow for agents that take whole batches."""


def games_per_chunk(player: Player) -> int:
    """A slow agent asks for fewer, so that a short match still has a chunk for every job."""
    declared = getattr(player.agent, "games_per_chunk", GAMES_PER_CHUNK)
    return min(check_int(f"games_per_chunk of {player.name}", declared, 1, 2**63), GAMES_PER_CHUNK)


def is_built_in(player: Player) -> bool:
    return type(player.agent).__module__.startswith(("cardrl.", "cardrl_baselines."))


def suggest_smaller_chunks(players: Iterable[Player], chunks: int) -> None:
    """Only its author knows whether a user's agent is slow."""
    for player in players:
        if not is_built_in(player) and not hasattr(player.agent, "games_per_chunk"):
            warn(
                f"these games keep only {chunks} of the jobs busy. If {player.name} is slow, give "
                "it an attribute such as games_per_chunk = 20, and they are shared more finely"
            )


def require_fit_for_jobs(players: Iterable[Player]) -> None:
    for player in players:
        if isinstance(player.agent, TextAgent):
            raise CardrlError(
                f"{player.name} needs jobs=1, since its log would stay in the other processes. "
                "Its reply function gets many prompts at once, and can answer those side by side"
            )
        require_copyable(player.name, player)
