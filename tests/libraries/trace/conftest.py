import gc

import torch


def pytest_collection_finish():
    """Each trace searches all live objects for optimizers. Spare it those that imports made."""
    torch.optim.Adam([torch.zeros(1)])  # The first optimizer imports much of PyTorch.
    gc.freeze()
