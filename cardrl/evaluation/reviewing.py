"""Saved games, graded move by move."""

import itertools
import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec
from cardrl.common.checks import check_int, flag
from cardrl.common.files import PathLike, as_path
from cardrl.common.memory import require_memory
from cardrl.common.progress import progress_bar
from cardrl.core.game import player_name
from cardrl.core.replay_file import GameRecord
from cardrl.core.table import Table
from cardrl.core.tables import Tables
from cardrl.envs.replay import Replay, load_replay
from cardrl.errors import AgentError, CardrlError
from cardrl.evaluation.judge import Judge, has_choice
from cardrl.evaluation.mistakes import Errors, Move
from cardrl.evaluation.text import columns, printable
from cardrl.render import notebook
from cardrl.render.page import replay_page

MOVES_AT_ONCE = 1024
BYTES_A_MOVE = 800


@dataclass(frozen=True, repr=False)
class Review:
    """A judge's opinion of every decision that had a choice."""

    judge: str
    seat: int | None
    """The only seat that was judged, if not all were."""
    replays: list[Replay]
    files: list[str]
    """Where each replay was read from; empty for one that was handed over."""
    moves: list[Move]

    @cached_property
    def players(self) -> dict[str, Errors]:
        """Each player's errors, by name. Seats with the same name count as one player."""
        seats = Counter(
            name
            for replay in self.replays
            for seat, name in enumerate(_names(replay))
            if self.seat in (None, seat)
        )
        moves: dict[str, list[Move]] = {name: [] for name in seats}
        for move in self.moves:
            moves[move.player].append(move)
        return {name: Errors.of(moves[name], games) for name, games in seats.items()}

    def win_probabilities(self, game: int = 0) -> dict[int, list[tuple[int, float]]]:
        """For each seat, `(index, chance to win)` at its decisions, and at the end if there is one.

        Each rests on what that seat knew, so in Kaboo the seats' chances need not sum to one.
        """
        replay = self.replays[check_int("game", game, 0, len(self.replays) - 1)]
        totals = replay.result["totals"]
        curves: dict[int, list[tuple[int, float]]] = {
            seat: [] for seat in range(len(totals)) if self.seat in (None, seat)
        }
        for move in self.moves:
            if move.game == game:
                curves[move.seat].append((move.index, float(move.action_values.max())))
        if replay.result["finished"]:
            for seat, curve in curves.items():
                share = (totals[seat] == min(totals)) / totals.count(min(totals))
                curve.append((len(replay.actions), share))
        return curves

    def as_dict(self) -> dict[str, Any]:
        """The JSON of `cardrl review`."""
        return {
            "format": "cardrl-review",
            "version": 1,
            "judge": self.judge,
            "seat": self.seat,
            "files": self.files,
            "players": {name: errors.as_dict() for name, errors in self.players.items()},
            "moves": [move.as_dict() for move in self.moves],
        }

    def __repr__(self) -> str:
        rates = {name: round(errors.error_rate, 3) for name, errors in self.players.items()}
        return f"Review(judge={self.judge!r}, games={len(self.replays)}, error_rates={rates})"

    def _repr_html_(self) -> str:
        rows = [
            [name, f"{errors.error_rate:.1%}", next(iter(errors.by_kind), "")]
            for name, errors in self.players.items()
        ]
        caption = f"The chance to win given away, in the opinion of {self.judge}"
        summary = notebook.table(caption, ["", "a game", "costliest kind of mistake"], rows)
        return summary + ("" if self.replays[1:] else notebook.framed(review_page(self)))

    def __str__(self) -> str:
        games = len(self.replays)
        judge = printable(self.judge)
        lines = [
            f"{games:,} game{'s' * (games != 1)}, {len(self.moves):,} decisions, judged by {judge}",
            f"An error is {judge}'s opinion: the chance to win that it thinks a move gave away,",
            "on what the seat knew. The figures are sums over a game, and can pass 100%.",
        ]
        for name, errors in self.players.items():
            rates = f"{errors.error_rate:.1%} a game, {errors.loss_per_decision:.2%} a decision"
            lines += ["", f"{printable(name)}: {rates}"]
            if errors.costliest:
                lines += self._account(errors)
        return "\n".join(lines)

    def _account(self, errors: Errors) -> list[str]:
        def where(move: Move) -> str:
            file = f"{printable(Path(self.files[move.game]).name)}, " if self.files[1:] else ""
            return f"{file}seat {move.seat}"

        sections = {
            "by kind of mistake": errors.by_kind.items(),
            "by phase": errors.by_phase.items(),
            "costliest moves": [(f"{where(m)}, {m}", m.loss) for m in errors.costliest],
        }
        lines = []
        for heading, losses in sections.items():
            rows = [[f"{loss:9.1%}", words] for words, loss in losses]
            lines += [f"  {heading}", *columns(rows, left=1)]
        return lines


def review(
    replay: PathLike | GameRecord,
    judge: AgentSpec = "master",
    *,
    seat: int | None = None,
    progress: bool = False,
    trust_code: bool = False,
) -> Review:
    """Grade every decision in some saved games, each on what its seat knew, and return a `Review`.

    Args:
        replay: A replay, its file, or a folder of such files.
        judge: An agent whose `action_values` are chances to win the game.
        seat: The only seat to grade.
        progress: Shows a bar.
        trust_code: Lets the judge's file run the code that it names.

    Raises:
        CardrlError: A replay is damaged, or the agent cannot judge.
    """
    files = [] if isinstance(replay, GameRecord) else replay_files(replay)
    replays = [Replay(**vars(replay))] if isinstance(replay, GameRecord) else _read(files)
    if seat is not None:
        seat = check_int("seat", seat, 0, min(each.rules["num_players"] for each in replays) - 1)
    judges: dict[Any, Judge] = {}
    moves: list[Move] = []
    with progress_bar(len(replays), "games", flag("progress", progress)) as bar:
        for number, each in enumerate(replays):
            table = Table.dealt_as(each)
            if (rules := (table.game, table.options)) not in judges:
                judges[rules] = Judge(judge, *rules, trust_code)
            try:
                moves += _graded(judges[rules], each, number, table, seat)
            except CardrlError as error:
                if not files or isinstance(error, AgentError):
                    raise
                raise CardrlError(f"{files[number]}: {error}") from None
            bar.update()
    return Review(judges[rules].name, seat, replays, [*map(str, files)], moves)


def review_page(judged: Review) -> str:
    """The review of one game, as an HTML file."""
    (replay,) = judged.replays
    return replay_page(replay, judged.seat, moves=judged.moves, judge=judged.judge)


def replay_files(file_or_folder: PathLike) -> list[Path]:
    path = as_path(file_or_folder)
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib's raises for a name that is too long)
        return [path]
    # Hidden files, such as the `._game.json` that macOS leaves beside a copy, are not replays.
    found = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".json")
    if not found:
        raise CardrlError(f"{path} holds no replays: they are files that end in .json")
    return found


def _read(files: list[Path]) -> list[Replay]:
    """The replays, unless those read so far show that their review cannot fit in memory."""
    replays = []
    actions = 0
    for count, file in enumerate(files, 1):
        replays.append(load_replay(file))
        actions += len(replays[-1].actions)
        if count % 100 == 0 or count == len(files):
            expected = actions * len(files) // count
            require_memory(expected * BYTES_A_MOVE, f"a review of about {expected:,} moves")
    return replays


def _names(replay: Replay) -> list[str]:
    return replay.players or [player_name(seat) for seat in range(replay.rules["num_players"])]


def _decisions(replay: Replay, seat: int | None) -> Iterator[tuple[int, bytes]]:
    """Each choice that `seat` had, as the index of its action, a legal one, and the table."""
    before = None
    for index, env in enumerate(replay.steps(), -1):
        if before is not None:
            yield index, before
        chooses = seat in (None, env.table.actor) and has_choice(env.table.records)[0]
        before = env.table.records.tobytes() if chooses else None
    replay.check(env)


def _graded(
    judge: Judge, replay: Replay, number: int, dealt: Table, seat: int | None
) -> Iterator[Move]:
    game = dealt.game
    names = _names(replay)
    decisions = _decisions(replay, seat)
    while batch := list(itertools.islice(decisions, MOVES_AT_ONCE)):
        indices, records = zip(*batch, strict=True)
        tables = Tables(game, dealt.options, np.frombuffer(bytearray().join(records), game.dtype))
        actions = np.array([replay.actions[index] for index in indices])
        values, losses = judge.grade(tables, np.arange(len(tables)), actions)
        bests = np.where(losses > 0, values.argmax(axis=1), actions)
        rows = zip(indices, actions.tolist(), bests.tolist(), losses.tolist(), strict=True)
        for (index, action, best, loss), table, row in zip(
            rows, tables.records, values, strict=True
        ):
            played = sys.intern(game.judging.describe(table, action))
            yield Move(
                game=number,
                index=index,
                round=int(table["round"]),
                seat=int(table["actor"]),
                player=names[table["actor"]],
                phase=game.phases[table["phase"]],
                action=action,
                best_action=best,
                loss=loss,
                kind=game.judging.mistake(table, action, best) if loss else None,
                played=played,
                best=sys.intern(game.judging.describe(table, best)) if loss else played,
                action_values=row,
                idle=not loss and game.judging.is_idle(table, action),
            )
