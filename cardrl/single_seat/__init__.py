"""Gymnasium environments: one learner's seat, with agents in the others."""

from cardrl.single_seat.opponents import Pool

__all__ = ["Pool"]
