import torch as th

from sb3_horizon.networks.lstm import LSTMCore
from sb3_horizon.networks.noisy import Noise, add_noise


def test_unrolling_equals_stepping_under_the_same_noise():
    core = LSTMCore(3, 4, bypass=True)
    add_noise(core, 0.5)
    features, start = th.randn(5, 2, 3), th.randn(2, 2, 4)
    with Noise(core).shared(2):
        outputs, last = core.unroll(core.fused_weights(), features, start)
        unrolled = core.join(outputs.flatten(0, 1), features.flatten(0, 1))
        state, stepped = start, []
        for step in features:
            output, state = core(step, state)
            stepped.append(output)
    th.testing.assert_close(unrolled, th.cat(stepped))
    th.testing.assert_close(last, state)
    unrolled.sum().backward()
    assert core.gates.weight_sigma.grad.abs().min() > 0
