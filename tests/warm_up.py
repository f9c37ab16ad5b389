"""Compile the games side by side, so that parallel test workers do not each compile them all."""

from concurrent.futures import ProcessPoolExecutor

import cardrl
from cardrl.games import get_game


def compile_game(game):
    for memory in get_game(game).observers:
        rules = {} if memory == "tracked" else {"memory": memory}
        env, batch = cardrl.env(game, **rules), cardrl.batch(game, 1, **rules)
        env.reset(options={"decks": [[]]})
        env.step(env.resample("player_0").last()[0]["action_mask"].argmax())
        batch.reset()
        batch.step(batch.sample_actions())
    cardrl.tournament(
        game, ["random", "greedy", "search:16", "master:deep"], 2, rounds=1, judge="master"
    )


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        list(pool.map(compile_game, cardrl.GAMES))
