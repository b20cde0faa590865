environment 3.14 # The newest that PettingZoo 1.28 accepts.
install_project --no-deps
install "simple-rl-envs[unity]" "pettingzoo>=1.27" hypothesis pytest
# Wheels for a new Python take months to appear, and Numba's would hold NumPy back. The tests
# skip what is missing.
numpy=$("$python" -m pip freeze | grep '^numpy==')
for extra in "simple-rl-envs["{fast,minari,render}"]" mpe2; do
    install --only-binary :all: "$extra" "$numpy" 2>/dev/null || echo "Going without $extra."
done
run_tests "${CORE_TESTS[@]}"
