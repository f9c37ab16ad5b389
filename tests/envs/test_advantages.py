"""`cardrl.advantages` against a plain loop that follows its definition."""

import numpy as np
import pytest

import cardrl


def by_definition(seats, values, rewards, terminated, discount, gae_lambda):
    found = np.zeros(seats.shape)
    valid = np.zeros(seats.shape, bool)
    for step, table in reversed(list(np.ndindex(seats.shape))):
        seat = seats[step, table]
        error = -values[step, table]
        for later in range(step, len(seats)):
            if later > step and seats[later, table] == seat:
                error += discount * (values[later, table] + gae_lambda * found[later, table])
                valid[step, table] = True
                break
            error += rewards[later, table, seat]
            if terminated[later, table]:
                valid[step, table] = True
                break
        found[step, table] = error if valid[step, table] else 0
    return found, valid


def rollout(steps=30, tables=5, num_players=3):
    rng = np.random.default_rng(num_players)
    return {
        "seats": rng.integers(num_players, size=(steps, tables)),
        "values": rng.normal(size=(steps, tables)),
        "rewards": rng.normal(size=(steps, tables, num_players)),
        "terminated": rng.random((steps, tables)) < 0.1,
    }


@pytest.mark.parametrize("shape", [(30, 5, 2), (40, 1, 8), (1, 9, 3), (0, 4, 2)])
@pytest.mark.parametrize(("discount", "gae_lambda"), [(1, 0.95), (0.9, 0), (0.8, 1), (0, 0.5)])
def test_it_follows_the_definition(shape, discount, gae_lambda):
    given = rollout(*shape) | {"discount": discount, "gae_lambda": gae_lambda}
    found, valid = cardrl.advantages(**given)
    expected, expected_valid = by_definition(**given)
    assert found.dtype == np.float32 and np.array_equal(valid, expected_valid)
    assert found == pytest.approx(expected, abs=1e-4)


def test_it_takes_buffers_of_floats_in_any_order_and_leaves_them_alone():
    given = rollout()
    buffers = {name: np.asfortranarray(array, np.float32) for name, array in given.items()}
    buffers["values"] = values = given["values"].astype(np.float32)
    values.flags.writeable = False
    assert np.array_equal(cardrl.advantages(**buffers)[0], cardrl.advantages(**given)[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seats": np.full((30, 5), 3)}, "seats must hold whole numbers from 0 to 2"),
        ({"seats": np.full((30, 5), -1)}, "seats must hold"),
        ({"seats": np.full((30, 5), 0.5)}, "seats must hold"),
        ({"values": np.zeros((5, 30))}, r"values must have the shape .* \(30, 5\)"),
        ({"values": np.full((30, 5), np.nan)}, "values must be finite"),
        ({"rewards": np.zeros((30, 5))}, r"\(steps, tables, seats\)"),
        ({"terminated": "no"}, "terminated must be an array"),
        ({"gae_lambda": 1.5}, "gae_lambda"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(cardrl.CardrlError, match=message):
        cardrl.advantages(**rollout() | change)
