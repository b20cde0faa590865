# A configuration for mlagents-learn that suits the suite's tasks. docs/unity.md has the commands.
default_settings:
  trainer_type: ppo # Group needs poca.
  max_steps: 10000
  summary_freq: 1000
  time_horizon: 16
  hyperparameters:
    batch_size: 128
    buffer_size: 512
    learning_rate: 5.0e-3
    learning_rate_schedule: constant
  network_settings: {hidden_units: 32, num_layers: 1}

env_settings:
  num_areas: 8
