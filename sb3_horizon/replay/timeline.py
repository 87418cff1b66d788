"""The order of stored steps: which follows which, where sequences start, and their n-step rewards."""

import math
from typing import Any, NamedTuple

import numpy as np

from sb3_horizon.backends.jit import jit

END = -1
REMEMBERED_VISITS = 1000  # of an episode
FIRST_SEQUENCE_LENGTH, LONGEST_FITTED_SEQUENCE = 20, 100  # of sequences that fit themselves to the episodes


class Walk(NamedTuple):
    """Some sequences, followed from their starts. Per-step fields list the trained steps, sequence by sequence.

    Where those are too few, the first ones are repeated. Where they are too many, the last sequences are cut short.
    """

    chains: np.ndarray  # (sequences, sequence_length + n_steps - 1): slots, with the last repeated where one ends
    burn_ins: np.ndarray  # (sequences,): the steps before the first trained one
    lengths: np.ndarray  # (sequences,): the number of trained steps
    owners: np.ndarray  # (steps,): the sequence of each
    times: np.ndarray  # (steps,): its rank among the trained steps of that sequence
    slots: np.ndarray  # (steps,)
    rewards: np.ndarray  # (steps, n_steps), 0 past the horizon. Another player's count as losses.
    horizons: np.ndarray  # (steps,): n_steps, or fewer where the chain ends or comes to a random action
    last_slots: np.ndarray  # (steps,): the slot whose next observation is bootstrapped from
    discounts: np.ndarray  # (steps,): what the value of that observation counts for, 0 after termination
    n_sequences: int  # those that have a trained step
    n_trained: int  # the steps that are no repeats

    @property
    def starts(self) -> np.ndarray:
        """The slots that priorities belong to."""
        return self.chains[: self.n_sequences, 0]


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
        self.is_fitted = False
        self.n_added = 0
        self.n_chains = 0  # that begin in the ring
        self.rewards = np.zeros(capacity, np.float32)
        self.terminated = np.zeros(capacity, bool)
        self.is_random = np.zeros(capacity, bool)  # whether the action was, so that no earlier return should include it
        self.mover_changed = np.zeros(capacity, bool)  # whether what follows the step counts against its mover
        self.checksums = np.zeros(capacity, np.uint32)  # of the next observation, where visits are noted
        self.is_revisit = np.zeros(capacity, bool)  # whether the episode had reached that before
        self.successors = np.zeros(capacity, np.int32)
        self.offsets = np.zeros(capacity, np.int32)  # since the start of the chain
        self.cut(n_envs=0)

    def __len__(self) -> int:
        return min(self.n_added, self.capacity)

    @property
    def stride(self) -> int:
        return max((self.sequence_length - self.burn_in) // 2, 1)

    def fit_sequences(self) -> None:
        """Lengthen sequences to hold an episode of the mean length, if that is within reach, once any has ended.

        The new stride is a multiple of the old one, so every start already has its recurrent state.
        """
        if self.is_fitted or self.n_chains <= len(self.newest):
            return
        ends = np.setdiff1d(np.flatnonzero(self.successors[: len(self)] == END), self.newest)
        unit, self.is_fitted = 2 * self.stride, True
        mean = 1 + self.offsets[ends].sum() / (np.count_nonzero(self.offsets[ends]) or 1)  # a reset is a chain of one
        length = self.burn_in + unit * math.ceil((mean - self.burn_in) / unit)
        if self.sequence_length < length <= min(LONGEST_FITTED_SEQUENCE, self.capacity // max(len(self.newest), 1)):
            self.sequence_length = length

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
        previous, stored = self.newest, (self.successors, self.offsets, self.rewards, self.terminated)
        step = np.asarray(rewards, np.float32), np.asarray(terminated, bool), np.asarray(episode_starts, bool)
        shape = self.sequence_length, self.burn_in, self.stride
        slots, starts, new_chains = _link(*stored, previous, *step, self.n_added, *shape)
        self.newest = slots
        self.n_chains += new_chains
        self.n_added += len(slots)
        return slots, previous, starts

    def note_visits(self, checksums: np.ndarray) -> None:
        """Call this after ``append``, with a checksum of each observation that was reached."""
        self.checksums[self.newest] = checksums
        self.is_revisit[self.newest] = _are_revisits(self.checksums, self.offsets, self.newest)

    def can_start(self, slots: np.ndarray) -> np.ndarray:
        return self.offsets[slots] % self.stride == 0

    def batch_shape(self, batch_size: int) -> tuple[int, int]:
        """A batch's sequences and trained steps. The former double each time that episodes are half as long."""
        n_trained = self.sequence_length - self.burn_in
        n_sequences = math.ceil(batch_size / n_trained)
        n_rows = max(n_sequences * n_trained, self.sequence_length)  # an episode's first sequence has to fit
        if n_trained > 1:
            episodes_per_sequence = n_trained * (self.n_chains - len(self.newest)) // len(self)
            n_sequences <<= max(episodes_per_sequence, 1).bit_length() - 1
        return n_sequences, n_rows

    def walk(self, starts: np.ndarray, n_rows: int, n_steps: int, gamma: float) -> Walk:
        stored = self.successors, self.offsets, self.rewards, self.terminated, self.is_random, self.mover_changed
        return Walk._make(_walk(*stored, starts, n_rows, self.sequence_length, self.burn_in, n_steps, gamma))

    def count_chains(self) -> None:
        self.n_chains = int(np.count_nonzero(self.offsets[: len(self)] == 0))

    def discounted_returns(self, rewards: np.ndarray, gamma: float) -> np.ndarray:
        """Sum ``rewards``, one for each filled slot, from each slot to the end of its chain."""
        return _discounted_returns(self.successors, self.mover_changed, rewards, self.n_added, gamma)


@jit()
def _link(
    successors: np.ndarray,
    offsets: np.ndarray,
    stored_rewards: np.ndarray,
    stored_terminated: np.ndarray,
    previous: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    episode_starts: np.ndarray,
    n_added: int,
    sequence_length: int,
    burn_in: int,
    stride: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    capacity, n_envs = len(successors), len(previous)
    slots = (n_added + np.arange(n_envs)) % capacity
    starts, new_chains = [], 0
    for env, slot in enumerate(slots):
        offset = 0
        if episode_starts[env]:
            previous[env] = END
        if previous[env] != END:
            successors[previous[env]] = slot
            offset = offsets[previous[env]] + 1
        new_chains += int(offset == 0) - int(n_added + env >= capacity and offsets[slot] == 0)
        successors[slot], offsets[slot] = END, offset
        stored_rewards[slot], stored_terminated[slot] = rewards[env], terminated[env]
        for back in range(offset % stride, min(offset + 1, sequence_length), stride):
            if back >= burn_in or back == offset:
                starts.append((slot - back * n_envs) % capacity)
    return slots, np.array(starts), new_chains


@jit()
def _walk(
    successors: np.ndarray,
    offsets: np.ndarray,
    stored_rewards: np.ndarray,
    terminated: np.ndarray,
    is_random: np.ndarray,
    mover_changed: np.ndarray,
    starts: np.ndarray,
    n_rows: int,
    sequence_length: int,
    burn_in: int,
    n_steps: int,
    gamma: float,
) -> tuple[Any, ...]:
    chains, counts = np.empty((len(starts), sequence_length + n_steps - 1), np.int64), np.ones_like(starts)
    chains[:, 0] = starts
    for link in range(1, chains.shape[1]):  # side by side, so that the cache misses overlap
        for i in range(len(starts)):
            successor = successors[chains[i, link - 1]]
            chains[i, link] = chains[i, link - 1] if successor == END else successor
            counts[i] += successor != END

    burn_ins, lengths = np.where(offsets[starts] > 0, burn_in, 0), np.empty_like(starts)
    owners, times, slots, horizons, last_slots = np.empty((5, n_rows), np.int64)
    n_trained = 0
    for i in range(len(starts)):
        lengths[i] = min(min(counts[i], sequence_length) - burn_ins[i], n_rows - n_trained)
        for time in range(lengths[i]):
            owners[n_trained], times[n_trained] = i, time
            n_trained += 1

    rewards, discounts = np.zeros((n_rows, n_steps), np.float32), np.empty(n_rows, np.float32)
    for row in range(n_rows):
        i, time = owners[row], times[row] = owners[row % n_trained], times[row % n_trained]
        link = burn_ins[i] + time
        horizon = 1
        while horizon < min(n_steps, counts[i] - link) and not is_random[chains[i, link + horizon]]:
            horizon += 1
        horizons[row] = horizon
        slots[row], last_slots[row] = chains[i, link], chains[i, link + horizon - 1]
        sign = 1
        for ahead, slot in enumerate(chains[i, link : link + horizon]):
            rewards[row, ahead] = sign * stored_rewards[slot]
            sign = -sign if mover_changed[slot] else sign
        discounts[row] = 0 if terminated[last_slots[row]] else sign * gamma**horizon
    steps = owners, times, slots, rewards, horizons, last_slots, discounts
    return chains, burn_ins, lengths, *steps, owners[n_trained - 1] + 1, n_trained


@jit()
def _discounted_returns(
    successors: np.ndarray, mover_changed: np.ndarray, rewards: np.ndarray, n_added: int, gamma: float
) -> np.ndarray:
    returns = rewards.astype(np.float64)
    for age in range(len(rewards)):
        slot = (n_added - 1 - age) % len(successors)
        if successors[slot] != END:
            returns[slot] += (-gamma if mover_changed[slot] else gamma) * returns[successors[slot]]
    return returns


@jit()
def _are_revisits(checksums: np.ndarray, offsets: np.ndarray, slots: np.ndarray) -> np.ndarray:
    capacity, n_envs, found = len(checksums), len(slots), np.zeros(len(slots), np.bool_)
    for env, slot in enumerate(slots):
        for back in range(1, min(offsets[slot], REMEMBERED_VISITS, capacity // n_envs - 1) + 1):
            found[env] |= checksums[(slot - back * n_envs) % capacity] == checksums[slot]
    return found
