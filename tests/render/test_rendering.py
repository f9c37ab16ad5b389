import pytest

from tests.helpers import EVERY_TABLE, played, started


@pytest.mark.parametrize(("game", "n"), EVERY_TABLE)
def test_every_table_is_drawn_at_one_size(game, n):
    env = started(game, num_players=n, rounds=1, render_mode="rgb_array")
    first, last = env.render(), played(env).render()
    assert first.shape == last.shape and (first != last).any()
    text = played(started(game, num_players=n, render_mode="ansi"), limit=40).render()
    assert all(agent in text for agent in env.possible_agents) and "\x1b" not in text


def test_text_shows_what_a_seat_remembers_and_the_last_move():
    options = {"decks": [["A", "KB", "3", "4", "5", "6", "7", "8", "Q", "9"]], "dealer": 1}
    own, everything = (
        started("kaboo", 0, options, render_mode="ansi", render_seat=s) for s in (0, "all")
    )
    assert "0( A )   1(KB )   2[###]   3[###]" in own.render() and "( 5 )" not in own.render()
    assert "0( 5 )   1( 6 )   2( 7 )   3( 8 )" in everything.render()
    for action in (3, 3, 1, 6):
        own.step(action)
    assert own.render().endswith(
        "player_0 takes the Q.\nplayer_0 puts it in slot 2, and discards the 3."
    )


def test_a_window_shows_the_picture():
    import pygame

    env = started("skyjo", render_mode="human")
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert (shown == started("skyjo", render_mode="rgb_array").render()).all()
    env.close()
    assert not pygame.display.get_init()
