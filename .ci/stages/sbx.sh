environment_with_torch # SBX trains in JAX, but builds on Stable-Baselines3.
install_project --no-deps
install simple-rl-envs "sbx-rl==0.28.*" pytest
run_tests tests/libraries/sbx
