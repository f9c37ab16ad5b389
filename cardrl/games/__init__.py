"""The games, a folder each. Importing a game registers it, in the order of `cardrl.GAMES`."""

import cardrl.games.skyjo  # isort: skip
import cardrl.games.kaboo  # noqa: F401
