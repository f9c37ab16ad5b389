"""Paired matches, their intervals, tournaments, and a judge of luck and of moves."""

from cardrl.evaluation.comparison import Comparison, compare
from cardrl.evaluation.match import evaluate
from cardrl.evaluation.result import Result
from cardrl.evaluation.reviewing import Review, review
from cardrl.evaluation.standings import Standings
from cardrl.evaluation.tournament import tournament

__all__ = [
    "Comparison",
    "Result",
    "Review",
    "Standings",
    "compare",
    "evaluate",
    "review",
    "tournament",
]
