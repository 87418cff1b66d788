"""Choosing among legal actions."""

import torch as th

MASK_KEY = "action_mask"


def read_mask(observed: th.Tensor, n_actions: int) -> th.Tensor:
    """Recover the legal actions from the ``action_mask`` entry of an observation.

    Stacking puts the newest mask last. Normalising subtracts a running mean that lies in [0, 1), so ones stay
    positive and zeros do not. Neither loses anything.

    :param observed: (batch, ...), a mask that may have been stacked or normalised
    :return: (batch, actions), true where legal
    """
    return observed.flatten(1)[:, -n_actions:] > 0


def greedy_actions(values: th.Tensor, legal: th.Tensor | None = None) -> th.Tensor:
    """Pick the best legal action of each row, or the first action in a row that has none.

    :param values: (batch, actions)
    :param legal: (batch, actions), or None if all are
    :return: (batch,)
    """
    if legal is not None:
        values = th.where(legal, values, -th.inf)
    return values.argmax(dim=1)


def take_actions(outputs: th.Tensor, actions: th.Tensor) -> th.Tensor:
    """Keep one action's outputs in each row: (batch, actions, k) and (batch,) give (batch, k).

    A factored action, (batch, dimensions), has the mean of its dimensions' outputs.
    """
    if actions.dim() == 2:
        return outputs.gather(1, actions.unsqueeze(2).expand(-1, -1, outputs.shape[2])).mean(dim=1)
    return outputs.gather(1, actions.view(-1, 1, 1).expand(-1, 1, outputs.shape[2])).squeeze(1)
