"""Saved games, graded move by move."""

import functools
import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec
from cardrl.common.checks import check_int, flag
from cardrl.common.files import PathLike
from cardrl.common.jobs import count_jobs, run_jobs
from cardrl.common.memory import require_memory
from cardrl.common.progress import progress_bar
from cardrl.core.game import player_name
from cardrl.core.registry import get_game
from cardrl.core.replay_file import GameRecord
from cardrl.core.tables import Tables
from cardrl.envs.replay import Replay, load_replay
from cardrl.errors import AgentError, CardrlError
from cardrl.evaluation.chunks import require_fit_for_jobs
from cardrl.evaluation.judge import Judge, has_choice
from cardrl.evaluation.mistakes import Errors, Move, amount, errors_of
from cardrl.evaluation.replay_folders import replay_files
from cardrl.evaluation.text import columns, printable
from cardrl.render import notebook
from cardrl.render.page import replay_page

MOVES_AT_ONCE = 1024
BYTES_A_MOVE = 800
TASKS_A_JOB = 8


@dataclass(frozen=True, repr=False)
class Review:
    """A judge's opinion of every decision that had a choice."""

    judge: str
    """The judge's name."""
    seat: int | None
    """The only seat that was judged, if not all were."""
    replays: list[Replay]
    """The games."""
    files: list[str]
    """Where each replay was read from. It is empty for a replay that was handed over."""
    moves: list[Move]
    """Every graded move, game by game in the order played."""
    value_unit: str | None = "win"
    """The judge's unit, in which all values and losses are. `"win"` means the chance to win."""

    @functools.cached_property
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
        return {name: errors_of(moves[name], games) for name, games in seats.items()}

    def win_probabilities(self, game: int = 0) -> dict[int, list[tuple[int, float]]]:
        """For each seat, `(index, chance to win)` at its decisions, and at the end if there is one.

        Each rests on what that seat knew, so in Kaboo the seats' chances need not sum to one.

        Args:
            game: Which of `replays` to follow.

        Raises:
            CardrlError: The judge's values are not chances to win.
        """
        require_chances("win_probabilities", self.judge, self.value_unit)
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
            "value_unit": self.value_unit,
            "seat": self.seat,
            "files": self.files,
            "players": {name: errors.as_dict() for name, errors in self.players.items()},
            "moves": [move.as_dict() for move in self.moves],
        }

    def as_rows(self) -> list[dict[str, Any]]:
        """A flat row for each move, less its `action_values`, in a list for `pandas.DataFrame`."""
        names = [each.name for each in fields(Move) if each.name != "action_values"]
        return [{name: getattr(move, name) for name in names} for move in self.moves]

    def __repr__(self) -> str:
        rates = {name: round(errors.error_rate, 3) for name, errors in self.players.items()}
        return f"Review(judge={self.judge!r}, games={len(self.replays)}, error_rates={rates})"

    def _repr_html_(self) -> str:
        unit = self.value_unit
        rows = [
            [
                name,
                amount(each.error_rate, unit),
                f"{each.agreement:.1%}",
                next(iter(each.by_kind), ""),
            ]
            for name, each in self.players.items()
        ]
        caption = f"Losses, as {self._measure()} in the opinion of {self.judge}"
        header = ["", "a game", "agreement", "costliest kind of mistake"]
        has_page = unit == "win" and len(self.replays) == 1
        page = notebook.framed(review_page(self)) if has_page else ""
        return notebook.table(caption, header, rows) + page

    def _measure(self) -> str:
        return (
            "the chance to win" if self.value_unit == "win" else f"the {self.value_unit or 'value'}"
        )

    def __str__(self) -> str:
        games = len(self.replays)
        judge = printable(self.judge)
        measure = printable(self._measure())
        unit = self.value_unit
        lines = [
            f"{games:,} game{'s' * (games != 1)}, {len(self.moves):,} decisions, judged by {judge}",
            f"An error is {judge}'s opinion: {measure} that it thinks a move gave away,",
            "on what the seat knew. The figures are sums over a game"
            + (", and can pass 100%." if unit == "win" else "."),
        ]
        for name, errors in self.players.items():
            rates = [
                f"{amount(errors.error_rate, unit)} a game",
                f"{amount(errors.loss_per_decision, unit, 2)} a decision",
                f"{errors.agreement:.1%} agreement",
            ]
            lines += ["", f"{printable(name)}: {', '.join(rates)}"]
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
        lines = ["  agreement, by the judge's move"]
        lines += [f"{rate:9.1%}  {kind}" for kind, rate in errors.agreement_by_move.items()]
        for heading, losses in sections.items():
            rows = [[f"{amount(loss, self.value_unit):>9}", words] for words, loss in losses]
            lines += [f"  {heading}", *columns(rows, left=1)]
        return lines


def review(
    replay: PathLike | GameRecord,
    judge: AgentSpec = "master",
    *,
    seat: int | None = None,
    jobs: int = 1,
    progress: bool = False,
    trust_code: bool = False,
) -> Review:
    """Grade every decision in some saved games, each on what its seat knew, and return a `Review`.

    Args:
        replay: A replay, its file, or a folder of such files.
        judge: An agent that has `action_values`. Losses are in its `value_unit`.
        seat: The only seat to grade.
        jobs: How many processes grade, or -1 for one on each core. The result is the same.
        progress: Shows a bar.
        trust_code: Lets the judge's file run the code that it names.

    Raises:
        CardrlError: A replay is damaged, its match has not finished, or the agent cannot judge.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result = cardrl.evaluate("skyjo", "greedy", "expert", 2, replays=folder)
        ...     players = cardrl.review(folder, judge="expert").players
        >>> players["greedy"].agreement < players["expert"].agreement == 1
        True
    """
    files = [] if isinstance(replay, GameRecord) else replay_files(replay)
    replays = [Replay(**vars(replay))] if isinstance(replay, GameRecord) else _read(files)
    if seat is not None:
        seat = check_int("seat", seat, 0, min(each.rules["num_players"] for each in replays) - 1)
    judges: dict[str, Judge] = {}
    for each in replays:
        if (rules := repr((each.game, each.rules))) not in judges:
            game = get_game(each.game)
            judges[rules] = Judge(judge, game, game.options.parse(each.rules), trust_code, True)
    workers = min(count_jobs(jobs), len(replays))
    if jobs != 1:
        require_fit_for_jobs(each.player for each in judges.values())
    # Each game is graded by itself, so it does not matter which share a task.
    size = 1 if workers == 1 else -(-len(replays) // (workers * TASKS_A_JOB))
    games = list(itertools.zip_longest(range(len(replays)), replays, files))
    tasks = (
        functools.partial(_graded_games, judges, games[first : first + size], seat)
        for first in range(0, len(games), size)
    )
    moves: list[Move] = []
    with progress_bar(len(replays), "games", flag("progress", progress)) as bar:
        for graded in run_jobs(tasks, workers):
            moves += itertools.chain.from_iterable(graded)
            bar.update(len(graded))
    return Review(judges[rules].name, seat, replays, [*map(str, files)], moves, judges[rules].unit)


def review_page(judged: Review) -> str:
    """The review of one game, as an HTML file."""
    require_chances("a review's page", judged.judge, judged.value_unit)
    (replay,) = judged.replays
    return replay_page(replay, judged.seat, moves=judged.moves, judge=judged.judge)


def require_chances(what: str, judge: str, unit: str | None) -> None:
    if unit != "win":
        raise CardrlError(f"{what} needs chances to win, but the value_unit of {judge} is {unit!r}")


def _graded_games(
    judges: dict[str, Judge], games: list[tuple[int, Replay, Path | None]], seat: int | None
) -> list[list[Move]]:
    graded = []
    for number, replay, file in games:
        try:
            graded.append(
                [*_graded(judges[repr((replay.game, replay.rules))], replay, number, seat)]
            )
        except CardrlError as error:
            if file is None or isinstance(error, AgentError):
                raise
            raise CardrlError(f"{file}: {error}") from None
    return graded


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


def _graded(judge: Judge, replay: Replay, number: int, seat: int | None) -> Iterator[Move]:
    game = get_game(replay.game)
    options = game.options.parse(replay.rules)
    names = _names(replay)
    decisions = _decisions(replay, seat)
    while batch := list(itertools.islice(decisions, MOVES_AT_ONCE)):
        indices, records = zip(*batch, strict=True)
        tables = Tables(game, options, np.frombuffer(bytearray().join(records), game.dtype))
        actions = np.array([replay.actions[index] for index in indices])
        values, losses = judge.grade(tables, np.arange(len(tables)), actions)
        bests = np.where(losses > 0, values.argmax(axis=1), actions)
        # A move that the judge rules out with -inf loses as much as the worst that it does rate.
        worst = np.where(np.isfinite(values), values, np.inf).min(axis=1)
        losses = np.minimum(losses, values.max(axis=1) - worst)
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
                kind=game.judging.mistake(table, action, best) if best != action else None,
                played=played,
                best=sys.intern(game.judging.describe(table, best)) if best != action else played,
                action_values=row,
                idle=best == action and game.judging.is_idle(table, action),
                value_unit=judge.unit,
            )
