"""The paper's view of the screen."""

import numpy as np

from sb3_horizon.backends.jit import jit

HEIGHT, WIDTH = 84, 90
RED, GREEN, BLUE = 77, 150, 29  # the weights of luma, in 256ths


@jit(nogil=True)
def shrink(screen: np.ndarray) -> np.ndarray:
    """A small grey copy of an RGB screen, in which each pixel is the mean of those that it covers."""
    small = np.empty((HEIGHT, WIDTH), np.uint8)
    height, width, _ = screen.shape
    for i in range(HEIGHT):
        top, bottom = i * height // HEIGHT, (i + 1) * height // HEIGHT
        sums = np.zeros(width, np.int32)
        for y in range(top, bottom):
            for x in range(width):
                sums[x] += RED * screen[y, x, 0] + GREEN * screen[y, x, 1] + BLUE * screen[y, x, 2]
        for j in range(WIDTH):
            left, right = j * width // WIDTH, (j + 1) * width // WIDTH
            total = 0
            for x in range(left, right):
                total += sums[x]
            small[i, j] = total // (256 * (bottom - top) * (right - left))
    return small
