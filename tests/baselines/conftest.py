import pytest

from cardrl_baselines.runs.metrics import Metrics


@pytest.fixture(autouse=True)
def without_a_learning_curve(monkeypatch):
    """Drawing one takes longer than a small run. Runs that modules share still draw theirs."""
    monkeypatch.setattr(Metrics, "draw", lambda _self: None)
