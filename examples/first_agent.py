"""Train Rainbow on CartPole, save it, load it and play."""

from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import Rainbow

model = Rainbow("MlpPolicy", "CartPole-v1", learning_rate=1e-3, seed=0)
model.learn(15_000, progress_bar=True)
model.save("rainbow_cartpole")

model = Rainbow.load("rainbow_cartpole")
mean, _ = evaluate_policy(model, make_vec_env("CartPole-v1", 10, seed=1), n_eval_episodes=20)
print(f"Mean return: {mean:.0f}. Random play gets about 22.")
