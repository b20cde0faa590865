# Training scripts for `gym`, with four results a step and with five, beside Gymnasium 0.29.1.
environment_with_torch
install pytest "numpy<2" gymnasium==0.29.1
install_project
for gym in 0.25.2 0.26.2; do
    install "gym==$gym"
    run_tests tests/libraries/old_gym
done
