"""A round of a Q-learner's updates, with the upkeep of its statistics and its support."""

from typing import Any

from stable_baselines3.common.utils import update_learning_rate
from tqdm import trange

from sb3_horizon.exploration.bonus import BonusSchedule, bonuses
from sb3_horizon.q_learning.explorer import UpdateWithExplorer
from sb3_horizon.q_learning.running import updates_per_target
from sb3_horizon.q_learning.storage import make_replay
from sb3_horizon.q_learning.support import Evidence
from sb3_horizon.q_learning.update import Update
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.sampling import Sampling

OBSERVED_ROWS, OBSERVING_INTERVAL = 256, 32  # the running statistics take so many rows of replay, in so many updates


def train(model: Any, n_updates: int, batch_size: int, beta: float) -> None:
    """Start updates on replay, and on any demonstrations. The last may still be under way."""
    replay, sampling, shown = model.replay_buffer or make_replay(model, 1), model._sampling(), model._demonstrations
    weight = 0.0 if model.intrinsic_coef == "auto" else model.intrinsic_coef
    bonus = None if model.novelty is None else BonusSchedule.now(model.novelty, weight, model.device)
    update: Update | UpdateWithExplorer = _update_rule(model, model.novelty if model.explorer is None else None)
    if model.explorer is not None:
        update = UpdateWithExplorer(_update_rule(model), model.explorer, model.novelty, model.intrinsic_gamma)
    if model.sequence_length == "auto":
        replay.timeline.fit_sequences()
    n_shown = 0 if shown is None else round(model.demonstration_share * batch_size)
    n_own = max(batch_size - n_shown, 1)
    share = n_shown / (n_own + n_shown)
    for _ in range(n_updates):
        _keep_up(model, [replay, shown.replay] if n_shown else [replay], sampling, batch_size, bonus)
        extra = shown.sample(n_shown, sampling, share, model.conservative_coef) if n_shown else None
        model._trainer.finish()  # which changes the priorities
        walk = replay.draw(n_own, sampling)
        batch = replay.gather(walk, sampling, beta, 1 - share)
        model._trainer.start(update, model._backend, sampling, batch, bonus, extra, (replay, walk))
        model._n_updates += 1
        model._interrupts.deliver()


def pretrain(model: Any, n_updates: int, progress_bar: bool) -> None:
    """Update on the demonstrations alone. The learning rate runs through its whole schedule."""
    sampling, shown, update = model._sampling(), model._demonstrations, _update_rule(model)
    for done in trange(n_updates, disable=not progress_bar, unit="update"):
        update_learning_rate(model.policy.optimizer, model.lr_schedule(1 - done / n_updates))
        _keep_up(model, [shown.replay], sampling, model.batch_size, None)
        batch = shown.sample(model.batch_size, sampling, 1.0, model.conservative_coef)
        model._trainer.start(update, model._backend, sampling, batch)
        model._n_updates += 1
        if model._n_updates % updates_per_target(model) == 0:
            model.policy.update_target(model.tau)
        model._interrupts.deliver()
    model._trainer.finish()
    model._trainer.losses.clear()


def _update_rule(model: Any, novelty: Any = None) -> Update:
    switches = model.double_q, model.kl_priorities, model.max_grad_norm, model._munchausen, model._mixed_precision
    return Update(model._actor.policy, *switches, novelty)


def _keep_up(model: Any, replays: list[Replay], sampling: Sampling, size: int, bonus: BonusSchedule | None) -> None:
    fitter = model._support_fitter
    observes, reviews = model._n_updates % OBSERVING_INTERVAL == 0, fitter and model._n_updates >= fitter.next_review
    if not (observes or reviews):
        return
    model._interrupts.are_barred = True
    for replay in filter(Replay.size, replays) if observes else ():
        _observe(model, replay, sampling)
    if reviews:
        model._trainer.finish()
        fitter.review([_evidence(model, each, sampling, size, bonus) for each in replays], sampling, model._n_updates)
    model._interrupts.deliver()


def _observe(model: Any, replay: Replay, sampling: Sampling) -> None:
    observers = [] if model.q_net.standardizer is None else [model.q_net.observe]
    if model.explorer is not None:
        observers += [model.explorer.q_net.observe, model.novelty.fit_whitening]
    if observers:
        observations = replay.sample_observations(OBSERVED_ROWS, sampling)
        for observe in observers:
            observe(observations)


def _evidence(model: Any, replay: Replay, sampling: Sampling, size: int, bonus: BonusSchedule | None) -> Evidence:
    batch = replay.sample(size, sampling)
    if model.explorer is not None or bonus is None or batch.outcomes is None:
        return Evidence(replay, batch)
    return Evidence(replay, batch, bonuses(model.novelty, batch.outcomes, bonus.weight))
