"""Paired matches, their intervals, tournaments, and a judge of luck and of moves."""

from cardrl.evaluation.match import evaluate
from cardrl.evaluation.result import Result
from cardrl.evaluation.reviewing import Review, review
from cardrl.evaluation.standings import Standings
from cardrl.evaluation.tournament import tournament

__all__ = ["Result", "Review", "Standings", "evaluate", "review", "tournament"]
