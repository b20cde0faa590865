"""From tensors to NumPy."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch._C import _functorch

from ..recording import Array


def numbers(tensor: Tensor) -> Array:
    """A copy of a tensor's content. Under `vmap`, the mapped axis comes first."""
    if _functorch.is_batchedtensor(tensor):
        return np.moveaxis(
            numbers(_functorch.get_unwrapped(tensor)), _functorch.maybe_get_bdim(tensor), 0
        )
    return tensor.detach().to("cpu", torch.float32, copy=True).numpy()
