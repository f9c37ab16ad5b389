"""Measure cardrl beside its peers, and print the docs' tables. Run nothing else meanwhile."""

import argparse

from benchmarks import (
    champions,
    convergence,
    engines,
    exact,
    experts,
    exports,
    jobs,
    learning,
    memory,
    porting,
    rollouts,
    seeds,
    start_up,
    strength,
    trainers,
)
from cardrl.common.checks import one_of

SPEED = {
    "peers": engines.against_peers,
    "threads": engines.threads,
    "sizes": engines.table_sizes,
    "counts": engines.table_counts,
    "vector": engines.vector_env,
    "self-play": engines.self_play,
    "bots": engines.bots,
    "solver": exact.against_open_spiel,
    "presets": exact.presets,
    "startup": start_up.start_up,
    "ppo": trainers.ppo,
    "advantages": rollouts.advantages,
    "past-selves": rollouts.past_selves,
    "jobs": jobs.matches,
    "seeds": seeds.two_seeds,
    "ranks": trainers.ranks,
}
STRENGTH = {
    "learning": learning.algorithms,
    "memory": memory.memory,
    "datasets": exports.datasets,
    "onnx": exports.onnx,
    "exploitability": convergence.curves,
    "porting": porting.porting,
    "experts": experts.sweep,
    "shares": exact.shares,
    "search": strength.search,
    "coverage": strength.coverage,
    "champions": champions.card,
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts",
    nargs="*",
    metavar="PART",
    type=lambda name: one_of("part", name, [*SPEED, *STRENGTH]),
    help=f"by default {', '.join(SPEED)}; on request {', '.join(STRENGTH)}",
)
for part in parser.parse_args().parts or SPEED:
    print(f"\n## {part}\n\n{(SPEED[part] if part in SPEED else STRENGTH[part])()}", flush=True)
