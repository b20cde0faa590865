environment_with_torch
install_project --no-deps
# As in the stage mlagents, with what the command needs to export its models.
install "simple-rl-envs[unity]" numpy==1.23.5 protobuf==3.20.3 tensorboard==2.20.0 "cattrs<1.7" \
    "setuptools<80" attrs cloudpickle h5py onnxscript pyyaml six pytest --no-warn-conflicts
install --no-deps --ignore-requires-python mlagents==1.1.0 mlagents-envs==1.1.0
# ML-Agents' server listens on every interface.
bash .ci/loopback "$python" -m pytest "${pytest_options[@]}" tests/libraries/mlagents_learn
