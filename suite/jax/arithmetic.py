"""The operations of the rules, on arrays of JAX with 32 or 64 bits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from simple_rl_envs.envs.engine.compiler.tracer import Kind, Value
from simple_rl_envs.envs.engine.prng import mix

_FUNCTIONS: dict[str, Callable[..., jax.Array]] = {
    "+": jnp.add,
    "-": jnp.subtract,
    "*": jnp.multiply,
    "/": jnp.true_divide,
    "//": jnp.floor_divide,
    "%": jnp.remainder,
    "&": jnp.bitwise_and,
    "|": jnp.bitwise_or,
    "^": jnp.bitwise_xor,
    ">>": jnp.right_shift,
    "<": jnp.less,
    "<=": jnp.less_equal,
    "==": jnp.equal,
    "!=": jnp.not_equal,
    "neg": jnp.negative,
    "not": jnp.logical_not,
    "abs": jnp.abs,
    "min": jnp.minimum,
    "max": jnp.maximum,
    "where": jnp.where,
    "sqrt": jnp.sqrt,
    "exp": jnp.exp,
    "sin": jnp.sin,
    "cos": jnp.cos,
    "power": jnp.power,
    "floor": jnp.floor,
    "float32": jnp.float32,
    "int": jnp.asarray,
    "float": jnp.asarray,
}


class Number(NamedTuple):
    """A value of the rules.

    In float32, a hundred steps of 0.01 add up to less than a walk needs. So a float that changes
    from step to step keeps what rounding has dropped from it, and the next sum adds that back.
    """

    array: jax.Array
    residual: jax.Array | None = None


def hash_bits(key: Any) -> jax.Array:
    """The engine's hash of the low 32 bits of `key`, as uint32."""
    return mix(key.astype(np.uint32), np.uint32(2**32 - 1))


class Arithmetic:
    """Applies operations in one width."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.dtypes: dict[Kind, Any] = {
            bool: np.dtype(bool),
            int: np.dtype(f"int{bits}"),
            float: np.dtype(f"float{bits}"),
        }

    def constant(self, numbers: Any, kind: Kind) -> jax.Array:
        """An int that is too large wraps around, which the guards allow where that is harmless."""
        with np.errstate(over="ignore"):
            return jnp.asarray(np.array(numbers).astype(self.dtypes[kind]))

    def apply(self, node: Value, operands: list[Number]) -> Number:
        """The result of an operation that has operands."""
        arrays = [operand.array for operand in operands]
        if node.op == "lookup":
            table, index = self.constant(node.detail, node.kind), arrays[0]
            # Choosing between two, as `dice.sign` does, is quicker than a gather.
            result = jnp.where(index & 1, table[1], table[0]) if len(table) == 2 else table[index]
        elif node.op == "uniform":
            spare = 8 if self.bits == 32 else 0  # All 32 bits could round up to 1 in float32.
            drawn = (hash_bits(arrays[0]) >> spare).astype(self.dtypes[float])
            result = drawn / 2.0 ** (32 - spare)
        elif node.op == "below":
            result = self._below(arrays[0], arrays[1], known=node.args[1])
        else:
            result = _FUNCTIONS[node.op](*arrays)
        result = result.astype(self.dtypes[node.kind])
        if node.kind is not float or all(operand.residual is None for operand in operands):
            return Number(result)
        return _with_residual(node.op, result, operands)

    def _below(self, key: jax.Array, bound: jax.Array, known: Value) -> jax.Array:
        """The upper 32 bits of the hash times the bound."""
        bits = hash_bits(key)
        if known.is_constant(2):
            return bits >> 31
        if self.bits == 64:
            return (bits.astype(np.uint64) * bound.astype(np.uint64)) >> 32
        (a, b), (c, d) = ((x >> 16, x & 0xFFFF) for x in (bits, bound.astype(np.uint32)))
        middle = a * d + (b * d >> 16)  # Long multiplication, with digits of 16 bits.
        return a * c + (middle >> 16) + ((b * c + (middle & 0xFFFF)) >> 16)


def _with_residual(op: str, result: jax.Array, operands: list[Number]) -> Number:
    """Sums work out a new residual, choices and signs pass one on, and all else drops it."""
    arrays = [operand.array for operand in operands]
    residuals = [0.0 if x.residual is None else x.residual for x in operands]
    if op in ("+", "-"):
        sign = 1 if op == "+" else -1
        total, dropped = _two_sum(arrays[0], sign * arrays[1])
        return Number(*_two_sum(total, dropped + residuals[0] + sign * residuals[1]))
    if op == "where":
        return Number(result, jnp.where(arrays[0], *residuals[1:]))
    if op in ("min", "max"):
        return Number(result, jnp.where(result == arrays[1], residuals[1], residuals[0]))
    if op in ("neg", "abs"):
        return Number(result, jnp.where(result == arrays[0], residuals[0], -residuals[0]))
    return Number(result)


def _two_sum(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Knuth's sum: the rounded result, and exactly what the rounding dropped."""
    total = a + b
    from_b = total - a
    dropped = (a - (total - from_b)) + (b - from_b)
    return total, jnp.where(jnp.isfinite(total), dropped, 0)
