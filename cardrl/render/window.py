"""A window that shows pictures at a steady pace."""

import pygame

from cardrl.engine.jit import Array
from cardrl.errors import CardrlError


class Window:
    def __init__(self, title: str, frames_a_second: int) -> None:
        try:
            pygame.display.init()
        except pygame.error as error:
            raise CardrlError(f'no window can be opened ({error}): use "rgb_array"') from None
        pygame.display.set_caption(f"cardrl: {title}")
        self._clock = pygame.time.Clock()
        self._closed = False
        # Where nobody can watch, there is no reason to wait.
        unseen = pygame.display.get_driver() in ("dummy", "offscreen")
        self._pace = 0 if unseen else frames_a_second

    def show(self, pixels: Array) -> None:
        """Once a person closes the window, the game carries on without it."""
        if self._closed or not pygame.display.get_init():
            return
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()
            return
        picture = pygame.surfarray.make_surface(pixels.swapaxes(0, 1))
        surface = pygame.display.get_surface()
        if surface is None or surface.get_size() != picture.get_size():
            surface = pygame.display.set_mode(picture.get_size())
        surface.blit(picture, (0, 0))
        pygame.display.flip()
        self._clock.tick(self._pace)

    def close(self) -> None:
        self._closed = True
        pygame.display.quit()
