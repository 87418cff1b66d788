import numpy as np
import pytest
import torch as th
from torch.nn import functional as F

from sb3_horizon.functional.projection import fit_logit_map, locate, locate_evenly, project
from sb3_horizon.networks.heads import CategoricalHead


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (0, 1, [0.1, 0.2, 0.4, 0.2, 0.1]),
        (1, 1, [0, 0.1, 0.2, 0.4, 0.3]),
        (0, 0.5, [0, 0.2, 0.6, 0.2, 0]),
        (0.25, 0, [0, 0, 0.75, 0.25, 0]),
    ],
)
def test_no_mass_is_lost_on_or_between_atoms(reward, discount, expected):
    head = CategoricalHead(5, False, (-2, 2))
    logits = th.tensor([[0.1, 0.2, 0.4, 0.2, 0.1]]).log()
    target = head.target(th.tensor([reward]).float(), th.tensor([discount]).float(), logits)
    assert target[0].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("reward", "atom"), [(500.0, 99), (200.0, 99), (-1e30, 0), (3e38, 99)])
def test_returns_past_the_support_land_on_its_end(reward, atom):
    target = CategoricalHead(100, False, (0, 200)).target(th.tensor([reward]), th.ones(1), th.zeros(1, 100))
    assert target[0, atom].item() == pytest.approx(1, abs=1e-4)


def slow_projection(values, masses, atoms):
    projected = np.zeros(len(atoms))
    for value, mass in zip(np.clip(values, atoms[0], atoms[-1]), masses, strict=True):
        for i in range(len(atoms) - 1):
            if atoms[i] <= value <= atoms[i + 1]:
                share = (value - atoms[i]) / (atoms[i + 1] - atoms[i])
                projected[i] += mass * (1 - share)
                projected[i + 1] += mass * share
                break
    return projected


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize("seed", range(25))
def test_projection_matches_a_slow_twin(seed, even):
    rng = np.random.default_rng(seed)
    n_atoms, scale = int(rng.integers(2, 60)), 10 ** rng.uniform(-4, 4)
    gaps = np.ones(n_atoms) if even else rng.uniform(0.2, 2, n_atoms)
    atoms = scale * (np.cumsum(gaps) - rng.uniform(0, n_atoms))
    values = np.concatenate((rng.choice(atoms, (4, 5)), rng.normal(atoms.mean(), np.ptp(atoms), (4, 20))), axis=1)
    masses = rng.dirichlet(np.ones(25), 4)
    positions = (locate_evenly if even else locate)(th.tensor(values).float(), th.tensor(atoms).float())
    expected = [slow_projection(*row, atoms) for row in zip(values, masses, strict=True)]
    np.testing.assert_allclose(project(positions, th.tensor(masses).float(), n_atoms), expected, atol=1e-5)


@pytest.mark.parametrize("growth", [1.5, 4, 1000])
@pytest.mark.parametrize("shape", ["smooth", "two peaks"])
def test_a_fitted_logit_map_keeps_the_means(shape, growth):
    old = th.linspace(0, 1, 51)
    if shape == "smooth":
        logits = (-0.5 * ((old - th.rand(200, 1)) / 0.1) ** 2).clamp_min(-12)
    else:
        logits = th.full((4, 51), -12.0)
        logits[:, 0], logits[[0, 1, 2, 3], [10, 25, 33, 50]] = 0.0, 1.0
    logits = logits + 5 * th.randn(len(logits), 1)  # which a softmax ignores
    matrix, offset = fit_logit_map(logits, locate(old, old * growth))
    after = F.linear(logits, matrix, offset).softmax(1) @ (old * growth)
    new_spacing = growth / 50
    assert (after - logits.softmax(1) @ old).abs().max() < 0.2 * new_spacing
