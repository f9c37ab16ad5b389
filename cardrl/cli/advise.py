"""Give the best moves and their odds, at a position typed in from a real table."""

import argparse
import json
from types import SimpleNamespace
from typing import Any

import numpy as np

from cardrl.agents.loading import load_player
from cardrl.cli import options
from cardrl.cli.settings import assignments
from cardrl.common.files import read_json
from cardrl.common.settings import merged
from cardrl.core.actions import legal_actions
from cardrl.core.view_parser import seat_number, tidied
from cardrl.envs.choose import choose
from cardrl.envs.from_view import env_from_view
from cardrl.errors import CardrlError

SHOWN = 5
MAX_BYTES = 1 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("view", metavar="VIEW_FILE", help="what your seat knows, as JSON")
    parser.add_argument("--agent", default="master", help="whose advice it is (default master)")
    options.add_trust(parser)
    options.add_json(parser)


def _read(path: str) -> Any:
    """A person's file may have comments, single quotes, trailing commas and a Unicode minus."""
    import json5

    def loads(content: str, **hooks: Any) -> Any:
        return json5.loads(content.replace("\u2212", "-"), **hooks)

    return read_json(path, "view", MAX_BYTES, SimpleNamespace(loads=loads))


def _rules(given: argparse.Namespace, view: Any) -> dict[str, Any]:
    """The command's rules. One such as `points.JOKER=0` adds to the view's own `points`."""
    rules = {} if given.players is None else {"num_players": given.players}
    rules = merged(rules, assignments("--rule", given.rule))
    own = view.get("rules") if isinstance(view, dict) else None
    if not isinstance(own, dict):
        return rules
    return merged({key: tidied(own[key]) for key in rules if key in own}, rules)


def run(given: argparse.Namespace) -> None:
    view = _read(given.view)
    try:
        env = env_from_view(given.game, view, **_rules(given, view))
    except CardrlError as error:
        raise CardrlError(f"{given.view}: {error}") from None
    table = env.table
    seat = seat_number(tidied(view.get("seat") or 0))
    if table.records["over"][0] or table.actor != seat:
        raise CardrlError(f"seat {seat}, whose view this is, is not to move, so there is no advice")
    is_told = view.get("round") or view.get("round_scores")
    if not is_told and table.records["round"][0] > 1 and (table.options.rounds or 0) > 2:
        raise CardrlError(
            f"{given.view} is past the first of {table.options.rounds} rounds, "
            'so give its "round": the odds depend on how many are left'
        )
    with options.agents_aside():
        player = load_player(given.agent, table.game, table.options, 0, given.trust_code)
        if player.is_recurrent:
            raise CardrlError(f"{player.name} plays from its memory of a game, which a view lacks")
        player.require_known_rules()
        best = choose(player, env)
        seen = table.as_tables().observe_under(player.options, np.array([0]), np.array([seat]))
        rate = player.rate_actions
        unit = player.unit or "value"
        if rate is None and player.has_probabilities:
            rate = player.probabilities
            unit = "probability"
        values = None if rate is None else np.asarray(rate(*seen))[0].tolist()
    moves: list[dict[str, Any]] = [{"action": best, "move": env.action_name(best), "value": None}]
    if values is not None:
        rated = [action for action in legal_actions(table.records[0]) if values[action] > -np.inf]
        moves = [
            {"action": action, "move": env.action_name(action), "value": values[action]}
            for action in sorted(rated, key=lambda action: (action != best, -values[action]))
        ]
    if given.json:
        print(json.dumps({"agent": player.name, "unit": values and unit, "moves": moves}))
        return
    phrases = {
        move["action"]: table.game.guide.aim(table.view(seat), move["action"]).name
        for move in moves
    }
    print(f"{player.name} would {phrases[best]}.")
    form, words = {"win": (".1%", "to win"), "probability": (".1%", "likely")}.get(
        unit, (".2f", unit)
    )
    for move in moves[:SHOWN] if values else ():
        print(f"{move['value']:8{form}} {words}  {phrases[move['action']]}")
