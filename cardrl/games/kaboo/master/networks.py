"""The player's and the critic's networks, in NumPy. PyTorch twins of them are what is trained."""

from collections.abc import Mapping

import numpy as np
from threadpoolctl import ThreadpoolController

from cardrl.engine.jit import Array
from cardrl.games.kaboo.master.afterstates import Positions, Queries

_BLAS = ThreadpoolController().select(user_api="blas")
"""The networks hold it to one thread: on a busy machine, threads make small products far slower."""


def relu(values: Array) -> Array:
    return np.maximum(values, 0, out=values)


def win_probabilities(positions: Positions, corrections: Array) -> Array:
    """From the critic's output, by absolute seat."""
    logits = (positions.logits + positions.read("scale")[:, None] * corrections).T.copy()
    odds = np.exp(logits - logits.max(axis=0))
    by_seat = np.empty_like(corrections)
    np.put_along_axis(by_seat, positions.order, (odds / odds.sum(axis=0)).T, axis=1)
    return by_seat


def prior_log_odds(positions: Positions) -> Array:
    """Of the actor's winning. An action's are these, plus `scale` times the player's output."""
    return np.asarray(positions.logits[:, 0] - np.logaddexp.reduce(positions.logits[:, 1:], axis=1))


def in_output_units(positions: Positions, logits: Array) -> Array:
    """Rows of the prior's logits, as the outputs that would give them. A finished game has none."""
    scale = positions.read("scale")[:, None]
    return np.asarray(np.divide(logits, scale, out=np.zeros_like(logits), where=scale > 0))


class Network:
    def __init__(self, weights: Mapping[str, Array], name: str) -> None:
        self._weights = {
            key.removeprefix(f"{name}."): np.ascontiguousarray(array.T, np.float32)
            for key, array in weights.items()
            if key.startswith(f"{name}.")
        }
        self._blocks = sum(key.startswith("blocks.") for key in self._weights) // 2

    def layer(self, name: str, inputs: Array) -> Array:
        weight = self._weights[f"{name}.weight"]
        outputs = inputs[:, : len(weight)] @ weight
        if (bias := self._weights.get(f"{name}.bias")) is not None:
            outputs += bias
        return outputs

    def trunk(self, positions: Positions) -> tuple[Array, Array]:
        """A summary of each position, and one of each of its seats in that light."""
        count, n, width = positions.seats.shape
        flat = relu(self.layer("seat", positions.seats.reshape(-1, width)))
        seats = flat.reshape(count, n, -1)
        summary = self.layer("table", np.hstack([seats[:, 0], seats[:, 1], positions.table]))
        if n > 2:
            summary += self.layer("rest", seats[:, 2:].max(axis=1))
            summary += self.layer("previous", seats[:, -1])
        relu(summary)
        for block in range(self._blocks):
            summary += relu(self.layer(f"blocks.{block}", summary))
        by_seat = self.layer("from_seat", flat).reshape(count, n, -1)
        by_seat += self.layer("from_table", summary)[:, None]
        return summary, by_seat.reshape(count * n, -1)

    def head(self, inputs: Array) -> Array:
        hidden = relu(inputs)
        return np.asarray(hidden + relu(self.layer("again", hidden)))

    def sharpness(self, positions: Positions) -> Array:
        """A factor on the logits, since house rules change what a point is worth."""
        if "sharpness.weight" not in self._weights:
            return np.ones((len(positions.table), 1), np.float32)
        features = np.hstack([positions.table, relu(self.layer("rules", positions.table))])
        return np.asarray(np.exp(self.layer("sharpness", features).clip(-3, 3)))


class Critic(Network):
    @_BLAS.wrap(limits=1)
    def __call__(self, positions: Positions) -> Array:
        """A correction to each seat's prior."""
        hidden = self.head(self.trunk(positions)[1])
        outputs = self.layer("out", hidden).reshape(positions.seats.shape[:2])
        sharpness = self.sharpness(positions)
        prior = in_output_units(positions, positions.logits)
        return np.asarray(sharpness * outputs + (sharpness - 1) * prior)


class Player(Network):
    @_BLAS.wrap(limits=1)
    def __call__(self, positions: Positions, actions: Queries) -> Array:
        """Each action's correction to the prior."""
        summary, by_seat = self.trunk(positions)
        hidden = self.head(by_seat[actions.seat] + self.layer("query", actions.features))
        advantages = self.layer("out", hidden)[np.arange(len(hidden)), actions.output]
        values = self.layer("value", summary)[actions.position, 0]
        sharpness = self.sharpness(positions)[actions.position, 0]
        prior = (prior_log_odds(positions) / positions.read("scale"))[actions.position]
        return np.asarray(sharpness * (values + advantages) + (sharpness - 1) * prior)
