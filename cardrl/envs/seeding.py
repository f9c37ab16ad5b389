"""Gymnasium's `np_random` and `np_random_seed`, tied to the seed of the deals."""

from typing import cast

import numpy as np

from cardrl.common.checks import MAX_SEED, brief, seed_of
from cardrl.errors import CardrlError


class Seeding:
    """`reset(seed=env.np_random_seed)` plays an env's games again, even if it was never seeded.

    After a generator is assigned to `np_random`, the next reset draws its seed from that.
    """

    _np_random: np.random.Generator | None
    _np_random_seed: int | None
    _seed_is_new = True

    @property
    def np_random(self) -> np.random.Generator:
        return self._np_random or self._seed_with(seed_of(None))

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise CardrlError(f"np_random must be a NumPy Generator, not {brief(generator)}")
        self._np_random = generator
        self._np_random_seed = -1
        self._seed_is_new = True

    @property
    def np_random_seed(self) -> int:
        """-1 if it is not known, as Gymnasium has it."""
        if self._np_random_seed is None:
            self._seed_with(seed_of(None))
        return cast(int, self._np_random_seed)

    def _seed_for_reset(self, seed: int | None) -> int | None:
        """The seed to deal from, or `None` to go on to the next game."""
        if seed is not None:
            self._seed_with(seed_of(seed))
        if not self._seed_is_new:
            return None
        seed = self.np_random_seed
        self._seed_is_new = False
        return seed if seed >= 0 else int(self.np_random.integers(MAX_SEED, dtype=np.uint64))

    def _seed_with(self, seed: int) -> np.random.Generator:
        self.np_random = generator = np.random.default_rng(seed)
        self._np_random_seed = seed
        return generator
