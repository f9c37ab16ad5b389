"""An algorithm is one file or folder here, and is imported only when a config uses it.

Each imports only public names, its own files and its own game's, so it can be copied and changed.
"""

ALGORITHMS = {
    "ppo": "ppo:Ppo",
    "q": "q:QLambda",
    "nfsp": "nfsp:Nfsp",
    "td": "skyjo_td.algorithm:Td",
    "oracle": "kaboo_oracle.algorithm:Oracle",
}
"""By the name that `algorithm` takes in a config, which is also that of its table there."""
