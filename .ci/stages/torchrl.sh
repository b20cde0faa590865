environment 3.11
install "$TORCH"
install_project --no-deps
install simple-rl-envs "torchrl==0.15.*" "supersuit==3.11.*" "pettingzoo>=1.27" pytest
run_tests tests/libraries/torchrl
