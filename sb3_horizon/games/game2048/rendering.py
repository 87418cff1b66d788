"""Drawing a 2048 board."""

import numpy as np

try:
    import pygame

    from sb3_horizon.games.window import Window
except ImportError as error:
    raise ImportError('Drawing 2048 needs pygame. Install the "2048" extra: pip install ".[2048]"') from error

TILE, GAP, FOOTER = 88, 8, 48
WIDTH = 4 * TILE + 5 * GAP
BACKGROUND, EMPTY_CELL, DARK_TEXT, LIGHT_TEXT = "#2b3038", "#3d444f", "#1b1e23", "#f4f4f2"
# Tiles darken from pale yellow, through green, to deep blue as they grow.
COLOUR_EXPONENTS = (1, 4, 7, 11, 15)
COLOUR_STOPS = np.array([(250, 246, 214), (190, 226, 160), (64, 178, 190), (36, 88, 170), (70, 30, 110)])
FIRST_DARK_TILE = 9


class Screen:
    """A canvas, and a window to show it in."""

    def __init__(self) -> None:
        pygame.font.init()
        self.font = pygame.font.Font(None, 40)
        self.canvas = pygame.Surface((WIDTH, WIDTH + FOOTER))
        self.window = Window("2048")

    def image(self, board: np.ndarray, score: int) -> np.ndarray:
        """An RGB image, (height, width, 3)."""
        self._draw(board, score)
        return np.ascontiguousarray(pygame.surfarray.array3d(self.canvas).swapaxes(0, 1))

    def _draw(self, board: np.ndarray, score: int) -> None:
        self.canvas.fill(BACKGROUND)
        for (row, column), exponent in np.ndenumerate(board):
            tile = pygame.Rect(GAP + column * (TILE + GAP), GAP + row * (TILE + GAP), TILE, TILE)
            colour = [int(np.interp(exponent, COLOUR_EXPONENTS, channel)) for channel in COLOUR_STOPS.T]
            pygame.draw.rect(self.canvas, colour if exponent else EMPTY_CELL, tile, border_radius=GAP)
            if exponent:
                self._write(str(1 << int(exponent)), DARK_TEXT if exponent < FIRST_DARK_TILE else LIGHT_TEXT, tile)
        self._write(f"Score {score:,}", LIGHT_TEXT, pygame.Rect(0, WIDTH - GAP // 2, WIDTH, FOOTER))

    def _write(self, text: str, colour: str, box: pygame.Rect) -> None:
        label = self.font.render(text, True, colour)
        self.canvas.blit(label, label.get_rect(center=box.center))
