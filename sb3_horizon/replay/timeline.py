"""The order of stored steps: which follows which, where sequences start, and their n-step rewards."""

from typing import NamedTuple

import numpy as np

from sb3_horizon.backends.jit import jit

END = -1


class Walk(NamedTuple):
    """Some sequences, followed from their starts. Per-step fields list the trained steps, sequence by sequence."""

    chains: np.ndarray  # (sequences, sequence_length + n_steps - 1): slots, then END
    burn_ins: np.ndarray  # (sequences,): the steps before the first trained one
    lengths: np.ndarray  # (sequences,): the number of trained steps
    owners: np.ndarray  # (steps,): the sequence of each
    slots: np.ndarray  # (steps,)
    rewards: np.ndarray  # (steps, n_steps), 0 past the horizon
    horizons: np.ndarray  # (steps,): n_steps, or fewer where the chain ends
    last_slots: np.ndarray  # (steps,): the slot whose next observation is bootstrapped from
    discounts: np.ndarray  # (steps,): what the value of that observation counts for, 0 after termination

    def trained_steps(self) -> np.ndarray:
        """Each step's rank among the trained ones of its sequence."""
        return np.arange(len(self.owners)) - (self.lengths.cumsum() - self.lengths)[self.owners]

    def rewarded_slots(self) -> tuple[np.ndarray, np.ndarray]:
        """The slots that ``rewards`` come from, once for each sequence, and each reward's index in them or ``END``."""
        rewarded = (self.chains != END) & (np.arange(self.chains.shape[1]) >= self.burn_ins[:, None])
        indices = np.where(rewarded, rewarded.cumsum().reshape(rewarded.shape) - 1, END)
        columns = (self.burn_ins[self.owners] + self.trained_steps())[:, None] + np.arange(self.rewards.shape[1])
        return self.chains[rewarded], indices[self.owners[:, None], columns]


class Timeline:
    """A ring of slots, one for each step of any environment, in which a step links to the next of its episode.

    A chain of links ends at an episode's end, at a cut, and at the newest step, so nothing read along it can cross
    one of those.

    Sequences start at regular offsets in an episode, so that their trained parts overlap by half. The first has no
    burn-in, since its state is exact, and so every step is trained on.

    :param capacity: the number of slots
    :param sequence_length: the steps in a sequence, burn-in included
    :param burn_in: the leading steps of a sequence that only warm its state
    """

    def __init__(self, capacity: int, sequence_length: int, burn_in: int) -> None:
        self.capacity, self.sequence_length, self.burn_in = capacity, sequence_length, burn_in
        self.stride = max((sequence_length - burn_in) // 2, 1)
        self.n_added = 0
        self.rewards = np.zeros(capacity, np.float32)
        self.terminated = np.zeros(capacity, bool)
        self.successors = np.zeros(capacity, np.int32)
        self.offsets = np.zeros(capacity, np.int32)  # since the start of the chain
        self.cut(n_envs=0)

    def __len__(self) -> int:
        return min(self.n_added, self.capacity)

    def cut(self, n_envs: int) -> None:
        """End all open chains, and expect steps from ``n_envs`` environments from now on."""
        if self.capacity < n_envs * self.sequence_length:
            raise ValueError(
                f"buffer_size={self.capacity} cannot hold one sequence from each environment. "
                f"Raise it to at least n_envs * sequence_length = {n_envs * self.sequence_length}."
            )
        self.newest = np.full(n_envs, END)

    def append(
        self, rewards: np.ndarray, terminated: np.ndarray, episode_starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Add one step of each environment.

        :return: their slots, the slots before them (or ``END``), and the starts of the sequences that train on them
        """
        previous, shape = self.newest, (self.sequence_length, self.burn_in, self.stride)
        previous[episode_starts] = END
        slots, starts = _link(self.successors, self.offsets, previous, self.n_added, *shape)
        self.rewards[slots], self.terminated[slots], self.newest = rewards, terminated, slots
        self.n_added += len(slots)
        return slots, previous, starts

    def can_start(self, slots: np.ndarray) -> np.ndarray:
        return self.offsets[slots] % self.stride == 0

    def walk(self, starts: np.ndarray, n_trained: int, n_steps: int, gamma: float) -> Walk:
        """Follow as many of ``starts`` as it takes to reach ``n_trained`` trained steps."""
        stored = self.successors, self.offsets, self.rewards, self.terminated
        return Walk._make(_walk(*stored, starts, n_trained, self.sequence_length, self.burn_in, n_steps, gamma))

    def discounted_returns(self, rewards: np.ndarray, gamma: float) -> np.ndarray:
        """Sum ``rewards``, one for each filled slot, from each slot to the end of its chain."""
        return _discounted_returns(self.successors, rewards, self.n_added, gamma)


@jit()
def _link(
    successors: np.ndarray,
    offsets: np.ndarray,
    previous: np.ndarray,
    n_added: int,
    sequence_length: int,
    burn_in: int,
    stride: int,
) -> tuple[np.ndarray, np.ndarray]:
    capacity, n_envs = len(successors), len(previous)
    slots = (n_added + np.arange(n_envs)) % capacity
    starts = []
    for env, slot in enumerate(slots):
        offset = 0
        if previous[env] != END:
            successors[previous[env]] = slot
            offset = offsets[previous[env]] + 1
        successors[slot], offsets[slot] = END, offset
        for back in range(offset % stride, min(offset + 1, sequence_length), stride):
            if back >= burn_in or back == offset:
                starts.append((slot - back * n_envs) % capacity)
    return slots, np.array(starts)


@jit()
def _walk(
    successors: np.ndarray,
    offsets: np.ndarray,
    stored_rewards: np.ndarray,
    terminated: np.ndarray,
    starts: np.ndarray,
    n_trained: int,
    sequence_length: int,
    burn_in: int,
    n_steps: int,
    gamma: float,
) -> tuple[np.ndarray, ...]:
    most = n_trained + sequence_length
    chains = np.full((len(starts), sequence_length + n_steps - 1), END)
    burn_ins, lengths = np.empty_like(starts), np.empty_like(starts)
    slots, horizons, last_slots = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    rewards = np.zeros((most, n_steps), np.float32)
    chains[:, 0] = starts
    n = n_followed = row = 0
    while n < len(starts) and row < n_trained:
        if n == n_followed:  # as many more as are sure to be needed, side by side so that their cache misses overlap
            n_followed = min(n + (n_trained - row - 1) // sequence_length + 1, len(starts))
            for link in range(1, chains.shape[1]):
                for other in range(n, n_followed):
                    slot = chains[other, link - 1]
                    chains[other, link] = END if slot == END else successors[slot]
        chain, count = chains[n], chains.shape[1]
        while chain[count - 1] == END:
            count -= 1
        burn_ins[n] = burn_in if offsets[starts[n]] > 0 else 0
        lengths[n] = min(count, sequence_length) - burn_ins[n]
        for step in range(burn_ins[n], burn_ins[n] + lengths[n]):
            horizon = min(n_steps, count - step)
            slots[row], horizons[row], last_slots[row] = chain[step], horizon, chain[step + horizon - 1]
            for ahead in range(horizon):
                rewards[row, ahead] = stored_rewards[chain[step + ahead]]
            row += 1
        n += 1
    owners, horizons, last_slots = np.arange(n).repeat(lengths[:n]), horizons[:row], last_slots[:row]
    discounts = (gamma**horizons * ~terminated[last_slots]).astype(np.float32)
    return chains[:n], burn_ins[:n], lengths[:n], owners, slots[:row], rewards[:row], horizons, last_slots, discounts


@jit()
def _discounted_returns(successors: np.ndarray, rewards: np.ndarray, n_added: int, gamma: float) -> np.ndarray:
    returns = rewards.astype(np.float64)
    for age in range(len(rewards)):
        slot = (n_added - 1 - age) % len(successors)
        if successors[slot] != END:
            returns[slot] += gamma * returns[successors[slot]]
    return returns
