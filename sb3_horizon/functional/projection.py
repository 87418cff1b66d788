"""Moving probability mass onto a support of atoms."""

import torch as th
from torch.nn import functional as F

# Every atom keeps this share of the mass in a refit, so that its logit stays within reach of later learning.
REFIT_MASS_FLOOR = 2e-6
REFIT_ITERATIONS = 60


def locate_evenly(values: th.Tensor, atoms: th.Tensor) -> th.Tensor:
    """Give each value's position among evenly spaced atoms: 2.5 is half way from atom 2 to atom 3."""
    n_gaps = atoms.size(0) - 1
    first, last = atoms[::n_gaps].unbind()
    return (values - first).div_(last - first).mul_(n_gaps)


def locate(values: th.Tensor, atoms: th.Tensor) -> th.Tensor:
    """As :func:`locate_evenly`, for any ascending atoms."""
    lower = th.bucketize(values, atoms[1:-1])
    return lower + (values - atoms.take(lower)) / atoms.diff().take(lower)


def project(positions: th.Tensor, masses: th.Tensor, n_atoms: int) -> th.Tensor:
    """Share each mass between the two atoms around its position. Mass beyond the support goes to the end atom.

    :param positions: (batch, k), from :func:`locate`
    :param masses: (batch, k)
    :return: (batch, n_atoms)
    """
    positions = positions.clamp(0, n_atoms - 1)
    lower = positions.long().clamp_(0, n_atoms - 2)
    upper_masses = masses * (positions - lower)
    projected = masses.new_zeros(masses.shape[0], n_atoms).scatter_add_(1, lower, masses - upper_masses)
    projected[:, 1:].scatter_add_(1, lower, upper_masses)
    return projected


def fit_logit_map(logits: th.Tensor, positions: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
    """Find the affine map of logits that best keeps their distributions when the atoms move.

    Being affine, it can be folded into a network's last layer.

    :param logits: (samples, atoms), predictions over the old atoms
    :param positions: (atoms,), where the old atoms lie among the new ones
    :return: a matrix (atoms, atoms) and an offset (atoms,), as for ``F.linear``
    """
    n_atoms = len(positions)
    identity = th.eye(n_atoms, device=logits.device)
    shares = project(positions.unsqueeze(1), th.ones_like(positions).unsqueeze(1), n_atoms).T  # (new, old)
    wanted = F.linear(logits.softmax(dim=1), shares) + REFIT_MASS_FLOOR

    # Averaging neighbouring logits is already right for smooth distributions. The fit mends the peaked ones.
    coverage = shares.sum(dim=1) + REFIT_MASS_FLOOR * n_atoms
    matrix = (shares / coverage.unsqueeze(1)).contiguous().requires_grad_()
    offset = coverage.log().requires_grad_()
    centre = identity - 1 / n_atoms  # a softmax ignores the mean logit, so the map has to as well
    centred = logits @ centre
    optimizer = th.optim.LBFGS(
        [matrix, offset], max_iter=REFIT_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def misfit() -> th.Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(F.linear(centred, matrix, offset), wanted)
        loss.backward()
        return loss.detach()

    optimizer.step(misfit)
    return matrix.detach() @ centre, offset.detach()
