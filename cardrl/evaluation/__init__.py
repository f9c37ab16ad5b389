"""Paired matches, their intervals, and tournaments."""

from cardrl.evaluation.match import evaluate
from cardrl.evaluation.result import Result
from cardrl.evaluation.tournament import Standings, tournament

__all__ = ["Result", "Standings", "evaluate", "tournament"]
