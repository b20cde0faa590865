environment_with_torch
install_project --no-deps
install "simple-rl-envs[sb3]" "pettingzoo>=1.27" rich pytest
run_tests tests/libraries/trace
