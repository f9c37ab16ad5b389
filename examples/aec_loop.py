"""One game of Kaboo in PettingZoo's loop, with random legal moves."""

import cardrl

env = cardrl.env("kaboo", num_players=3, render_mode="ansi")
env.reset(seed=0)
for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    if terminated or truncated:
        print(f"{agent} ends on {info['total']} points, with reward {reward:+.1f}")
        env.step(None)
    else:
        env.step(env.action_space(agent).sample(observation["action_mask"]))
print(env.render())
