"""Shows that every test of learning fails at a learning rate of 0.

To run it: pytest -p tests.without_learning
"""

import pytest
from torch.optim.optimizer import register_optimizer_step_pre_hook

TESTS_OF_LEARNING = {
    "test_a_clone_of_master_learns",
    "test_a_magnet_holds_the_policy_near_it_and_is_resumed",
    "test_a_recipe_learns",
    "test_a_short_run_beats_the_untrained_network",
    "test_an_own_network_learns",
    "test_each_algorithm_trains_on_a_resized_game",
    "test_each_seat_finds_its_own_best_action",
    "test_it_learns_to_beat_greedy",
    "test_kaboo_mini_soon_is_less_exploitable_than_greedy_and_needs_no_trust",
    "test_nfsp_finds_a_mixed_equilibrium",
    "test_only_a_network_with_memory_recalls_a_bit[True-2-ppo]",
    "test_only_a_network_with_memory_recalls_a_bit[True-2-q]",
    "test_oracle_learns_to_beat_greedy",
    "test_psro_makes_its_pool_less_exploitable[--iterations 1 --steps 200000-0.5]",
    "test_q_learns_the_true_action_values",
    "test_stable_baselines_learns_from_it_and_its_model_plays_anywhere",
    "test_the_recurrent_network_learns",
    "test_the_slot_network_learns_and_plays_any_table",
}


@register_optimizer_step_pre_hook
def stand_still(optimiser, _args, _kwargs):
    for group in optimiser.param_groups:
        group["lr"] = 0.0


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if {item.name, item.originalname} & TESTS_OF_LEARNING]
    for item in items:
        item.add_marker(pytest.mark.xfail(raises=AssertionError, strict=True))
