"""Saved games, played back exactly."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from cardrl.common.checks import brief, flag
from cardrl.common.files import PathLike
from cardrl.core.replay_file import RESULT_KEYS, GameRecord, read_record, result_of
from cardrl.core.table import Table
from cardrl.envs.aec import CardEnv, env_at
from cardrl.errors import CardrlError
from cardrl.render.notebook import framed
from cardrl.render.page import MAX_MOVES, replay_page


class Replay(GameRecord):
    """A game: how it was dealt, what was played, and the result it had."""

    def steps(
        self,
        *,
        copy: bool = False,
        memory: str | None = None,
        encoding: str = "features",
        **render: Any,
    ) -> Iterator[CardEnv]:
        """The env as it was dealt, and then after each action.

        Args:
            copy: Gives a new env each time, as a list of them needs. Otherwise it is one object.
            memory: The env's memory, instead of the game's own.
            encoding: The encoding of the env's observations.
            **render: The env's arguments for rendering, such as `render_mode`.
        """
        table = Table.dealt_as(self, memory=memory, encoding=encoding)
        copy = flag("copy", copy)
        env = env_at(table, **render)
        yield env.clone() if copy else env
        for move, action in enumerate(self.actions, 1):
            try:
                env.step(action)
            except CardrlError as error:
                raise CardrlError(f"move {move} of the replay cannot be played: {error}") from None
            yield env.clone() if copy else env

    def play(self, **render: Any) -> CardEnv:
        """The env after the last action. Raises `CardrlError` unless it has the recorded result.

        Args:
            **render: The env's arguments for rendering, such as `render_mode`.
        """
        (env,) = deque(self.steps(**render), maxlen=1)
        self.check(env)
        return env

    def check(self, env: CardEnv) -> None:
        """Raise `CardrlError` unless the recorded result is that of an env.

        Args:
            env: The env in which the actions were played.
        """
        result = result_of(env.view(env.possible_agents[0]))
        for key in RESULT_KEYS:
            if result[key] != self.result[key]:
                raise CardrlError(
                    f"the result does not match: the replay records {key} "
                    f"{brief(self.result[key])}, but its moves give {brief(result[key])}"
                )

    def __repr__(self) -> str:
        return f"Replay({self.game!r}, moves={len(self.actions)}, totals={self.result['totals']})"

    def _repr_html_(self) -> str | None:
        if len(self.actions) > MAX_MOVES:
            return None
        self.play()
        return framed(replay_page(self))


def load_replay(path: PathLike) -> Replay:
    """Read a `Replay` from its file. Its moves are checked when it is played.

    Args:
        path: A file that `env.save_replay` or a match wrote.

    Raises:
        CardrlError: The file is damaged, or is no replay.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result = cardrl.evaluate("skyjo", "expert", "greedy", 2, replays=folder)
        ...     replay = cardrl.load_replay(f"{folder}/deal00000-seat1.json")
        >>> replay.players, replay.play().view("player_0")["phase"]
        (['greedy', 'expert'], 'over')
    """
    return Replay(**vars(read_record(path)))
