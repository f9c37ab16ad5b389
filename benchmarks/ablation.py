"""What each of the trainer's options is worth: one change at a time, at equal training time."""

import tempfile
from pathlib import Path
from typing import Any

import cardrl
from benchmarks.strength import for_each_game, wins
from benchmarks.timing import table
from cardrl_baselines import load_config, train

SECONDS = 90
GAMES_A_MATCH = 6000
TUNING_SEED = 777
LARGER = {"slot_width": 64, "seat_width": 96, "width": 192, "blocks": 2}
CHANGES: dict[str, dict[str, Any]] = {
    "None": {},
    "Another seed": {"seed": 1},
    "Adam alone": {"ppo.optimiser": "adam", "ppo.learning_rate": 0.003},
    "A larger network": {f"network.{name}": value for name, value in LARGER.items()},
    "A critic that sees all cards": {"network.critic_width": 16},
    "A pool of past policies and a bot": {
        "opponents.past": 2,
        "opponents.agents": "greedy",
        "opponents.share": 0.3,
    },
    "A KL pull to an averaged policy": {"ppo.magnet": 0.1},
    "Margins annealed into winning": {"reward.final_winning": 1.0},
}


def _column(game: str) -> list[str]:
    cells = []
    with tempfile.TemporaryDirectory() as folder:
        for name, changes in CHANGES.items():
            config = load_config(game, {"seconds": SECONDS, "evaluations": 0} | changes)
            policy = train(config, Path(folder, name))
            result = cardrl.evaluate(game, policy, "expert", GAMES_A_MATCH, seed=TUNING_SEED)
            cells.append(wins(result))
    return cells


def ablation() -> str:
    flags = [", ".join(f"`{k}={v}`" for k, v in changes.items()) for changes in CHANGES.values()]
    rows = zip(CHANGES, flags, *for_each_game(_column), strict=True)
    return table(["Change", "`--set`", *cardrl.GAMES], [list(row) for row in rows])
