environment_with_torch
install_project --no-deps
install simple-rl-envs "torchrl==0.15.*" "supersuit==3.11.*" "pettingzoo>=1.27" pytest
# Real games share this environment, since Stable-Baselines3 needs PyTorch too.
install stable-baselines3 chess minigrid pygame-ce scipy
run_tests tests/libraries/torchrl tests/libraries/games
