# What users get who install us beside the Gymnasium that their training script pins.
environment 3.11
install pytest
for gymnasium in 0.29.1 1.0.0 1.1.1; do
    "$python" -m pip uninstall -q -y pettingzoo simple-rl-envs
    install "gymnasium==$gymnasium"
    install_project
    "$python" -m pip check
    PINNED_GYMNASIUM=$gymnasium run_tests tests/libraries/old_gymnasium
done
