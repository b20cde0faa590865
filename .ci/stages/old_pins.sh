# What a user of ML-Agents gets from one pip install: NumPy 1.23 and PettingZoo 1.15.
environment 3.10.12 # On a later one, pip quietly takes a much older mlagents-envs.
install_project mlagents-envs pytest
"$python" -m pip check
run_tests tests/libraries/old_pins
# Our own messages, on its grpcio and protobuf. The PettingZoo adapters are not available here.
run_tests tests/unity -k "not parallel and not aec"
