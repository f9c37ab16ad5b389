"""What Stable-Baselines3 and CleanRL call our settings. Their names are answered, never taken."""

from collections.abc import Collection, Mapping

from cardrl.errors import CardrlError

PPO_NAMES = [
    ("total_timesteps", "total_timesteps", "`steps`"),
    ("n_envs", "num_envs", "`ppo.tables`"),
    ("n_steps", "num_steps", "`ppo.horizon`"),
    ("batch_size", "minibatch_size num_minibatches", "`ppo.minibatch`, in decisions"),
    ("n_epochs", "update_epochs", "`ppo.epochs`"),
    ("learning_rate", "learning_rate anneal_lr", "`ppo.learning_rate`, `ppo.final_learning_rate`"),
    ("gamma", "gamma", "`reward.discount`"),
    ("gae_lambda", "gae_lambda", "`ppo.gae_lambda`"),
    ("clip_range", "clip_coef", "`ppo.clip`"),
    ("ent_coef", "ent_coef", "`ppo.entropy`, `ppo.final_entropy`"),
    ("vf_coef", "vf_coef", "`ppo.value_weight`"),
    ("max_grad_norm", "max_grad_norm", "`ppo.max_grad_norm`"),
    ("policy_kwargs net_arch", "", "`network.width`, or `network.factory`"),
    ("eval_freq", "", "`evaluations`, in the whole run"),
    ("n_eval_episodes", "", "`evaluation_games`"),
    ("save_freq", "", "`checkpoint_seconds`, `snapshots`"),
    ("device", "cuda", "`device`"),
    ("normalize_advantage", "norm_adv", "none: advantages are always normalised"),
    ("clip_range_vf", "clip_vloss", "none: the value loss is not clipped"),
    ("target_kl", "target_kl", "none: every epoch is run"),
]
"""Rows of SB3's names, CleanRL's names, and what stands for them here."""
DQN_NAMES = [
    (
        "exploration_initial_eps exploration_final_eps exploration_fraction",
        "start_e end_e",
        "`q.epsilon`, which is constant, and `q.temperature`, which falls",
    ),
    ("train_freq", "train_frequency", "`q.horizon`"),
    ("gradient_steps", "", "`q.epochs`, `q.minibatch`"),
    ("buffer_size learning_starts", "", "none: `q` learns from fresh rollouts"),
    ("target_update_interval tau", "target_network_frequency", "none: `q` has no target network"),
]
_OURS = {
    name: ours
    for sb3, cleanrl, ours in PPO_NAMES + DQN_NAMES
    for name in f"{sb3} {cleanrl}".split()
}


def refuse_other_names(
    given: object, known: Collection[str], algorithm: str, its_settings: Collection[str]
) -> None:
    """Raise if a key of `given` is not `known` but is one of theirs. Ours is `algorithm`'s."""
    for key in given if isinstance(given, Mapping) else ():
        name = str(key).strip().casefold()
        if name in _OURS and name not in known:
            ours = _OURS[name]
            for setting in its_settings:
                ours = ours.replace(f"`ppo.{setting}`", f"`{algorithm}.{setting}`")
            raise CardrlError(f"unknown setting {name!r}. Its counterpart here is {ours}")
