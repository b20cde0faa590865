environment_with_torch
install_project --no-deps
# ML-Agents declares Python 3.10.12 at most, and pins more than its trainers need.
install simple-rl-envs numpy==1.23.5 protobuf==3.20.3 tensorboard==2.20.0 "cattrs<1.7" \
    "setuptools<80" attrs cloudpickle h5py pillow pyyaml six "pettingzoo>=1.27" pytest \
    stable-baselines3 --no-warn-conflicts
install --no-deps --ignore-requires-python mlagents==1.1.0 mlagents-envs==1.1.0
run_tests tests/libraries/mlagents
