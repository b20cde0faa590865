environment_with_torch
install_project --no-deps
install simple-rl-envs "ray[rllib]==2.61.*" "pettingzoo>=1.27" pytest
bash .ci/loopback "$python" -m pytest "${pytest_options[@]}" tests/libraries/ray
