"""Arithmetic on eight numbers at once, for compiled loops.

Processors work on several numbers with one instruction. Numba makes use of that only in long, plain
loops, and the loops of small kriging systems are short. So this module gives it a type, `Lanes`,
of eight floats. They take ``+ - * /`` with each other and with single numbers. Arrays
must be `padded` to whole lanes, because nothing checks an index.

The Python body of each function says what it does. Compiled code gets the instructions below it,
which LLVM translates for any processor.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from geostat_assess.solvers.compiled import compiled, compiled_inline

LANES = 8
Lanes: TypeAlias = Any  # outside compiled code, an array of LANES floats

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS = 52


class _LanesType(types.Type):
    """What Numba knows `Lanes` as."""


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


@compiled_inline
def padded(count: int) -> int:
    """The count, rounded up to whole lanes."""
    return (count + LANES - 1) // LANES * LANES


@compiled
def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An empty array that starts on a cache line, so that no `load` straddles two of them."""
    size = 1
    for length in shape:
        size *= length
    room = np.empty(size + LANES)
    start = -np.int64(room.ctypes.data) // room.itemsize % LANES
    return room[start : start + size].reshape(shape)


def load(array: np.ndarray, index: tuple[int, ...]) -> Lanes:
    """The floats from `index` on, along the last axis of a C array. No index may be negative."""
    return array[index[:-1]][index[-1] : index[-1] + LANES].copy()


def store(array: np.ndarray, index: tuple[int, ...], values: Lanes) -> None:
    """Write the floats that `load` would read."""
    array[index[:-1]][index[-1] : index[-1] + LANES] = values


def spread(value: float) -> Lanes:
    """The same value in all lanes."""
    return np.full(LANES, float(value))


def if_less(left: Lanes, right: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Choose in each lane. Any of the arguments may be a single number."""
    return np.where(left < right, then, otherwise) * np.ones(LANES)


def any_less(left: Lanes, right: Lanes) -> bool:
    """Whether `left` is less than `right` in some lane."""
    return bool(np.any(left < right))


def split_bits(values: Lanes, trailing: int) -> tuple[Lanes, Lanes]:
    """Each float's leading bits as a whole number, and its `trailing` bits as a fraction of 1."""
    whole, rest = np.divmod(values.view(np.int64), 2**trailing)
    return whole.astype(float), rest / 2**trailing


def table_columns(table: np.ndarray, rows: Lanes) -> tuple[Lanes, ...]:
    """The columns of some rows of an (n, LANES) table."""
    return tuple(table[rows.astype(int)].T)


# The rest of this file tells Numba the types and the instructions of the functions above.


def _instructions(function: Callable, result: Callable, *arguments: Any) -> Callable:
    """Register a function's type of `result`, and then the instructions that are decorated."""
    type_callable(function)(lambda _: result)
    return lower_builtin(function, *arguments)


def _is_c_floats(array: types.Type) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.layout) == (types.float64, "C")


def _as_lanes(context: Any, builder: Any, kind: types.Type, value: Any) -> Any:
    if kind == _LANES:
        return value
    return _repeated(builder, _FLOATS, context.cast(builder, value, kind, types.float64))


def _repeated(builder: Any, vector: ir.VectorType, value: Any) -> Any:
    first = builder.insert_element(vector(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _address(context: Any, builder: Any, kind: types.Array, array: Any, index: list) -> Any:
    array = context.make_array(kind)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, _FLOATS.as_pointer())


@_instructions(
    load,
    lambda array, index: _LANES if _is_c_floats(array) else None,
    types.Array,
    types.BaseTuple,
)
def _load(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, index = arguments[0], cgutils.unpack_tuple(builder, arguments[1])
    return builder.load(_address(context, builder, signature.args[0], array, index), align=8)


@_instructions(
    store,
    lambda array, index, values: types.none if _is_c_floats(array) else None,
    types.Array,
    types.BaseTuple,
    _LanesType,
)
def _store(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    array, index = arguments[0], cgutils.unpack_tuple(builder, arguments[1])
    builder.store(arguments[2], _address(context, builder, signature.args[0], array, index), 8)
    return context.get_dummy_value()


@_instructions(spread, lambda value: _LANES, types.Number)
def _spread(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    return _all_as_lanes(context, builder, signature, arguments)[0]


@_instructions(if_less, lambda left, right, then, otherwise: _LANES, *[types.Any] * 4)
def _if_less(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    left, right, then, otherwise = _all_as_lanes(context, builder, signature, arguments)
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@_instructions(any_less, lambda left, right: types.boolean, _LanesType, _LanesType)
def _any_less(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    flags = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(LANES))
    return cgutils.is_not_null(builder, flags)


@_instructions(
    split_bits, lambda values, trailing: types.UniTuple(_LANES, 2), _LanesType, types.Integer
)
def _split_bits(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    bits, trailing = builder.bitcast(arguments[0], _BITS), _repeated(builder, _BITS, arguments[1])
    whole = builder.sitofp(builder.trunc(builder.ashr(bits, trailing), _INTEGERS), _FLOATS)
    # As the mantissa of the float 1, the trailing bits give 1 plus their fraction.
    rest = builder.shl(bits, builder.sub(_BITS(64), trailing))
    mantissa, one = builder.lshr(rest, _BITS(64 - _MANTISSA_BITS)), _FLOATS(1.0)
    above_one = builder.bitcast(builder.or_(mantissa, builder.bitcast(one, _BITS)), _FLOATS)
    return context.make_tuple(builder, signature.return_type, [whole, builder.fsub(above_one, one)])


@_instructions(
    table_columns,
    lambda table, rows: types.UniTuple(_LANES, LANES) if _is_c_floats(table) else None,
    types.Array,
    _LanesType,
)
def _table_columns(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
    rows, vectors = builder.fptosi(arguments[1], _INTEGERS), []
    for lane in range(LANES):
        row = builder.zext(builder.extract_element(rows, cgutils.int32_t(lane)), cgutils.intp_t)
        index = [row, cgutils.intp_t(0)]
        address = _address(context, builder, signature.args[0], arguments[0], index)
        vectors.append(builder.load(address, align=8))
    return context.make_tuple(builder, signature.return_type, _transposed(builder, vectors))


def _transposed(builder: Any, rows: list) -> list:
    """Transpose by swapping off-diagonal blocks, which is quick with short registers too."""
    rows = rows.copy()
    for width in (4, 2, 1):
        # A shuffle numbers the entries of its first row from 0, and of its second from LANES.
        upper = _INTEGERS([LANES + j - width if j & width else j for j in range(LANES)])
        lower = _INTEGERS([LANES + j if j & width else j + width for j in range(LANES)])
        for i in (i for i in range(LANES) if not i & width):
            pair = rows[i], rows[i + width]
            rows[i] = builder.shuffle_vector(*pair, upper)
            rows[i + width] = builder.shuffle_vector(*pair, lower)
    return rows


def _all_as_lanes(context: Any, builder: Any, signature: Any, arguments: list) -> list:
    pairs = zip(signature.args, arguments, strict=True)
    return [_as_lanes(context, builder, kind, value) for kind, value in pairs]


def _define_operator(function: Callable, instruction: str) -> None:
    def apply(context: Any, builder: Any, signature: Any, arguments: list) -> Any:
        return getattr(builder, instruction)(*_all_as_lanes(context, builder, signature, arguments))

    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for pair in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *pair)(apply)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)
