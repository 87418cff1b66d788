import gymnasium as gym
import torch as th

from sb3_horizon.games.minatar import MinAtarExtractor


def test_the_filters_match_a_pattern_wherever_it_is_and_the_dense_layer_tells_where():
    extractor = MinAtarExtractor(gym.make("MinAtar/Asterix-v1").observation_space, n_filters=8)
    extractor.norm = th.nn.Identity()
    grids = th.zeros(3, 10, 10, 4)
    grids[0, 3, 3, 0] = grids[0, 3, 4, 1] = 1
    grids[1] = grids[0].roll((2, 1), dims=(0, 1))
    here, there, empty = extractor(grids)
    th.testing.assert_close(here[:8], there[:8])
    assert not th.allclose(here[:8], empty[:8])
    assert not th.allclose(here[8:], there[8:])
