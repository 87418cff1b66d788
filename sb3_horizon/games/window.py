"""A window for ``render_mode="human"``."""

import numpy as np
import pygame


class Window:
    """Opens with the first image that it shows."""

    def __init__(self, title: str, scale: int = 1) -> None:
        self.title, self.scale = title, scale
        self.clock = pygame.time.Clock()
        self.surface: pygame.Surface | None = None

    def show(self, image: np.ndarray, fps: int) -> None:
        """Show an RGB image, (height, width, 3), and wait long enough to keep to ``fps``."""
        picture = pygame.transform.scale_by(pygame.surfarray.make_surface(image.swapaxes(0, 1)), self.scale)
        if self.surface is None:
            pygame.display.init()
            pygame.display.set_caption(self.title)
            self.surface = pygame.display.set_mode(picture.get_size())
        self.surface.blit(picture, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self.clock.tick(fps)

    def close(self) -> None:
        if self.surface is not None:
            pygame.display.quit()
            self.surface = None
