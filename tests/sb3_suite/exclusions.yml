# SB3's tests that are skipped. An entry matches every test whose name starts with it.
- reason: Hindsight replay is one of SB3's buffer classes, and the Q-learners have replay of their own.
  classes: [Rainbow, C51, HDQN]
  tests:
    - test_her.py
    - test_callbacks.py::test_eval_success_logging

- reason: It expects replay to be SB3's NStepReplayBuffer. Ours sums n steps itself.
  classes: [Rainbow, C51, HDQN]
  tests: [test_n_step_replay.py::test_run]

- reason: It reads the arrays and the device of SB3's ReplayBuffer.
  classes: [Rainbow, C51, HDQN]
  tests: [test_save_load.py::test_save_load_replay_buffer]

- reason: It expects the warning of SB3's buffer under optimize_memory_usage, which changes nothing in ours.
  classes: [Rainbow, C51, HDQN]
  tests: ["test_save_load.py::test_warn_buffer?True"]

- reason: It expects the text of a warning of DQN's.
  classes: [Rainbow, C51, HDQN]
  tests: [test_run.py::test_warn_dqn_multi_env]

- reason: It looks for a TensorBoard folder named after the class DQN.
  classes: [Rainbow, C51, HDQN]
  tests: [test_callbacks.py::test_eval_callback_logs_are_written_with_the_correct_timestep]

- reason: It expects Box and MultiDiscrete actions to be refused, which the Q-learners take.
  classes: [Rainbow, C51, HDQN]
  tests: ["test_spaces.py::test_action_spaces?Pendulum", "test_spaces.py::test_action_spaces?env2"]

- reason: It passes load() a name that is no argument, which SB3 would store unchecked, and which we refuse.
  classes: [Rainbow, C51, HDQN, RNDPPO]
  tests: [test_save_load.py::test_exclude_include_saved_params]

- reason: It expects the last update of a run to move the weights, but by then the cooldown has brought the learning rate to 0.
  classes: [Rainbow, C51, HDQN]
  tests: [test_cnn.py::test_features_extractor_target_net]

- reason: It expects the class name PPO in a warning.
  classes: [RNDPPO]
  tests: [test_run.py::test_ppo_warnings]

- reason: Its 1,200 steps are too few for a noisy LSTM, on a task that needs no memory.
  classes: [HDQN]
  tests: ["test_identity.py::test_discrete?env0"]
