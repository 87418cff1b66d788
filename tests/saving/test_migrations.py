"""Saved policies open after the classes that they name have moved or gone."""

import pkgutil

import pytest
import torch as th

from sb3_horizon import RNDPPO, Rainbow
from sb3_horizon.saving.migrations import GONE, MOVED
from tests.saving.runs import cartpoles, make


class Old(th.nn.Module):
    pass


class Switch:
    def __init__(self):
        self.on = True


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_a_policy_follows_a_moved_class_and_drops_an_argument_that_is_gone(algorithm, tmp_path, monkeypatch):
    policy, path = make(algorithm, cartpoles()).policy, tmp_path / "policy"
    policy.save(path)
    saved = th.load(path, weights_only=False)
    saved["data"] |= {"activation_fn": Old, "switch": Switch()}
    th.save(saved, path)
    monkeypatch.setitem(MOVED, f"{__name__}:Old", "torch.nn:ELU")
    monkeypatch.setitem(MOVED, f"{__name__}:Switch", GONE)
    loaded = type(policy).load(path)
    assert loaded.activation_fn is th.nn.ELU
    th.testing.assert_close(loaded.state_dict(), policy.state_dict(), rtol=0, atol=0)


def test_every_moved_name_leads_to_a_class():
    assert all(isinstance(pkgutil.resolve_name(new), type) for new in [*MOVED.values(), GONE])
