"""Tasks as an engineer would write them, in their own units."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Inventory(gym.Env):
    """52 weeks of seasonal demand. An order of up to 1,000 items takes two weeks. A base-stock rule earns 91,000."""

    action_space = spaces.Discrete(11)
    observation_space = spaces.Dict(
        stock=spaces.Box(0, 3000, (1,)),
        pipeline=spaces.Box(0, 1000, (2,)),
        forecast=spaces.Box(0, 1000, (1,)),
        price=spaces.Box(0, 2000, (1,)),
        week=spaces.Box(0, 52, (1,)),
    )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.stock, self.pipeline, self.week, self.cost = 600.0, [300.0, 300.0], 0, 10.0
        self.phase = self.np_random.uniform(0, 6.28)
        return self.observe(), {}

    def mean_demand(self, week: int) -> float:
        return 300 + 150 * np.sin(2 * np.pi * week / 26 + self.phase)

    def observe(self) -> dict[str, np.ndarray]:
        parts = {"stock": self.stock, "pipeline": self.pipeline, "forecast": self.mean_demand(self.week + 2)}
        parts |= {"price": 100 * self.cost, "week": self.week}
        return {name: np.array(value, np.float32, ndmin=1) for name, value in parts.items()}

    def action_masks(self) -> np.ndarray:
        return 100 * np.arange(11) + self.stock + sum(self.pipeline) <= 3000

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        order = 100.0 * int(action) if self.action_masks()[int(action)] else 0.0
        self.stock += self.pipeline.pop(0)
        self.pipeline.append(order)
        demand = max(0, self.np_random.normal(self.mean_demand(self.week), 60))
        sold = min(demand, self.stock)
        self.stock -= sold
        reward = 18 * sold - self.cost * order - 500 * (order > 0) - self.stock - 3 * (demand - sold)
        self.cost = float(np.clip(self.cost + 0.3 * (10 - self.cost) + self.np_random.normal(), 5, 15))
        self.week += 1
        return self.observe(), float(reward), self.week >= 52, False, {}


class Seats(gym.Env):
    """Price 180 seats on each of the 40 days before a flight. Late buyers pay more, and each flight has its demand."""

    fares = np.arange(60, 460, 50)
    action_space = spaces.Discrete(len(fares))
    observation_space = spaces.Box(0, np.array([180, 40, 5000], np.float32))  # seats, days, and searches a day

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.seats, self.days, self.searches = 180, 40, self.np_random.uniform(800, 4000)
        return self.observe(), {}

    def observe(self) -> np.ndarray:
        return np.array([self.seats, self.days, self.searches], np.float32)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        fare, usual_budget = self.fares[action], 300 - 5 * self.days
        sold = min(self.np_random.poisson(self.searches / 100 / (1 + (fare / usual_budget) ** 4)), self.seats)
        self.seats, self.days = self.seats - sold, self.days - 1
        return self.observe(), float(sold * fare), self.days == 0 or self.seats == 0, False, {}


class Maintenance(gym.Env):
    """On each of 50 days, each machine runs, is serviced or is replaced. Stopping over a quarter costs overtime."""

    def __init__(self, n_machines: int = 4) -> None:
        self.observation_space = spaces.Box(0, 1, (n_machines,))
        self.action_space = spaces.MultiDiscrete([3] * n_machines)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.wear, self.day = self.np_random.uniform(0, 0.5, self.observation_space.shape), 0
        return self.wear.astype(np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        wear, (runs, serviced, replaced) = self.wear, action == np.arange(3)[:, None]
        fails = runs & (self.np_random.random(len(wear)) < wear**4)
        overtime = max(0, np.count_nonzero(~runs) - len(wear) // 4)
        reward = (runs * (1 - 0.5 * wear) - 5 * fails - 0.3 * serviced - 1.5 * replaced).sum() - overtime
        self.wear = np.where(runs, wear + self.np_random.uniform(0, 0.15, len(wear)), serviced * wear / 2).clip(0, 1)
        self.wear[fails], self.day = 1, self.day + 1
        return self.wear.astype(np.float32), float(reward), False, self.day >= 50, {}


class Factory(Maintenance):
    """Thirteen machines, and so 1.6 million joint actions. A broken one cannot run, nor a fresh one be replaced."""

    def __init__(self) -> None:
        super().__init__(13)

    def action_masks(self) -> np.ndarray:
        return np.stack((self.wear < 1, np.ones(13, bool), self.wear > 0.2), axis=1).ravel()
