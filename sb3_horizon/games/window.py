"""A window for ``render_mode="human"``."""

import numpy as np
import pygame


class Window:
    """The one window that pygame gives a process. Showing an image opens it, even after another user closed it."""

    def __init__(self, title: str, scale: int = 1) -> None:
        self.title, self.scale = title, scale
        self.clock = pygame.time.Clock()

    def show(self, image: np.ndarray, fps: int) -> None:
        """Show an RGB image, (height, width, 3), and wait long enough to keep to ``fps``."""
        picture = pygame.transform.scale_by(pygame.surfarray.make_surface(image.swapaxes(0, 1)), self.scale)
        surface = pygame.display.get_surface()
        if surface is None or surface.get_size() != picture.get_size():
            pygame.display.init()
            pygame.display.set_caption(self.title)
            surface = pygame.display.set_mode(picture.get_size())
        surface.blit(picture, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self.clock.tick(fps)

    def close(self) -> None:
        pygame.display.quit()
