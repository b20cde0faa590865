# Training scripts for `gym`, with four results a step and with five, beside Gymnasium 0.29.1.
environment 3.11
install "$TORCH" pytest "numpy<2" gymnasium==0.29.1
install_project
# A checked program cannot write caches, so each would compile PyTorch's modules again.
"$python" -c "import torch; torch.optim.Adam([torch.zeros(1)])"
for gym in 0.25.2 0.26.2; do
    install "gym==$gym"
    run_tests tests/libraries/old_gym
done
