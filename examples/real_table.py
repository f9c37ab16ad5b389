"""Type in a Skyjo table from a real game, and ask an agent for its move and values.

python examples/real_table.py --agent expert
"""

import argparse

import numpy as np

import cardrl

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--agent", default="expert")
name = parser.parse_args().agent

H = "hidden"
view = {
    "grids": [  # Column by column. Seat 0 is to move.
        [7, 7, H, 0, 11, 2, -1, H, H, 4, H, H],
        [1, 0, 3, 9, H, H, 5, 5, H, -2, H, 6],
    ],
    "discards": [12, 10, 8],  # Top last. List as many as you remember.
    "held": 7,
    "totals": [40, 27],
}
env = cardrl.env_from_view("skyjo", view, render_mode="ansi")
agent = cardrl.load_agent(name, "skyjo")
print(env.render())
print(f"{name} would {env.action_name(cardrl.choose(agent, env))}")

if hasattr(agent, "action_values"):
    seen = env.observe(env.agent_selection)
    (values,) = agent.action_values(seen["observation"][None], seen["action_mask"][None])
    for action in np.argsort(-values)[:5]:
        print(f"{values[action]:8.3f} {agent.value_unit}  {env.action_name(action)}")
