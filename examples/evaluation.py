"""A match with its interval, and a small tournament."""

import cardrl

result = cardrl.evaluate("skyjo", "expert", "greedy", games=1000, seed=0)
low, high = result.win_rate_ci
print(f"against greedy: {result.win_rate:.1%} (95%: {low:.1%} to {high:.1%})")

standings = cardrl.tournament("kaboo", ["random", "greedy", "expert"], games=400, num_players=4)
for name, rating in zip(standings.agents, standings.ratings, strict=True):
    print(f"{name}: {rating:+.0f}")
