"""Plain Python engines for both games, as a second opinion on the compiled core.

They were written from the rules alone and share no code with the package, or with each other.
Neither draws a random number: a `chance` object supplies every shuffle and lot, so that a test can
play the same game on an engine here and on the core. Rounds count from 1.

- `chance.deck(round)`: the whole deck, top first.
- `chance.reshuffle(round, k, cards)`: the new draw pile, top first. `cards` are all discards but
  the top one, bottom first, and `k` counts the earlier reshuffles of this round.
- `chance.lot(round, seats)`: one of the seats tied to start a round of Skyjo.
- `chance.dealer()`: Kaboo's first dealer.
- `chance.claim_order(round, turns)`: all seats, in the order their snaps are taken in the window
  that follows `turns` turns. Asked for only when somebody has claimed.

`step` trusts its caller to pass one of `legal()`. `reached` counts the rare states met, so that a
test can show that it covered them.
"""
