environment_with_torch
install_project --no-deps
install "simple-rl-envs[sb3,unity]" "pettingzoo>=1.27" rich pytest
run_tests tests/libraries/sb3 tests/libraries/unity_sb3
