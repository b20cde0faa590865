"""The window behind `render_mode="human"`."""

from __future__ import annotations

from typing import Any

from ...envs.errors import import_extra
from ...envs.protocol.arrays import Array

FRAMES_PER_SECOND = 4


class Window:
    """Opens with the first picture. Once the user closes it, it stays closed."""

    def __init__(self) -> None:
        self._pygame = import_extra("pygame", "render", 'render_mode="human"')
        self._clock: Any = None
        self._dismissed = False

    def show(self, picture: Array) -> None:
        """Show an RGB image, at no more than `FRAMES_PER_SECOND`."""
        if self._dismissed:
            return
        pygame, size = self._pygame, picture.shape[1::-1]
        pygame.display.init()
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
            pygame.display.set_caption("simple-rl-envs")
        screen.blit(pygame.surfarray.make_surface(picture.swapaxes(0, 1)), (0, 0))
        pygame.display.flip()
        self._clock = self._clock or pygame.time.Clock()
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()
        else:
            self._clock.tick(FRAMES_PER_SECOND)

    def close(self) -> None:
        """Close the window, if it ever opened."""
        if self._clock and not self._dismissed:
            self._pygame.display.quit()
        self._dismissed = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Window, ()
