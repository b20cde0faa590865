"""Exact comparison of nested results."""

import numpy as np


def assert_same(a, b, where="result"):
    """Equal in structure, dtype and value."""
    if hasattr(a, "agent_id_to_index"):
        a, b = ({k: v for k, v in vars(x).items() if k != "agent_id_to_index"} for x in (a, b))
    if isinstance(a, dict):
        assert a.keys() == b.keys(), where
        for key in a:
            assert_same(a[key], b[key], f"{where}[{key!r}]")
    elif isinstance(a, list | tuple) or (isinstance(a, np.ndarray) and a.dtype == object):
        assert (type(a), len(a)) == (type(b), len(b)), where
        for i, pair in enumerate(zip(a, b, strict=True)):
            assert_same(*pair, f"{where}[{i}]")
    elif isinstance(a, np.ndarray):
        assert (a.dtype, a.shape) == (b.dtype, b.shape), where
        assert a.tobytes() == b.tobytes(), f"{where}: {a} != {b}"
    else:
        assert type(a) is type(b), f"{where}: {a!r} != {b!r}"
        assert a == b, f"{where}: {a!r} != {b!r}"


def arrays_in(result):
    """Every array inside a nested result."""
    if hasattr(result, "agent_id_to_index"):
        result = vars(result)
    if isinstance(result, np.ndarray) and result.dtype != object:
        yield result
    elif isinstance(result, dict | list | tuple | np.ndarray):
        for part in result.values() if isinstance(result, dict) else result:
            yield from arrays_in(part)
