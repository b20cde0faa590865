environment 3.11
install_project --no-deps
install "simple-rl-envs[jax]" "pettingzoo>=1.27" "gymnax==1.1.*" "jaxmarl==0.2.*" optax pytest
run_tests tests/libraries/jax
