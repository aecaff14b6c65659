"""Intrinsics that replace `min`, `max` and `range`, because numba's versions are slow to compile.

numba compiles a function for `min` and `max` of each pair of types, and emits 100 instructions for a loop.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.extending import intrinsic, lower_builtin, models, register_model

from seqframe._jit.pointers import I64


def _create_select_intrinsic(comparison: Callable[[Any, Any], bool]) -> Any:
    """Return an intrinsic of (left, right) that gives `right` if `comparison(right, left)`, else `left`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = context.get_function(comparison, types.boolean(*signature.args))
        return builder.select(compare(builder, args[::-1]), args[1], args[0])

    @intrinsic
    def select_operand(typing_context: Any, left: Any, right: Any) -> Any:
        common_type = typing_context.unify_types(types.unliteral(left), types.unliteral(right))
        return common_type(common_type, common_type), emit_ir

    return select_operand


class _RangeIteratorType(types.SimpleIteratorType):
    """The type of a range with a step of 1 that is the iterable of a `for` statement."""


@register_model(_RangeIteratorType)
class _RangeIteratorModel(models.StructModel):
    def __init__(self, manager: Any, iterator: _RangeIteratorType) -> None:
        super().__init__(
            manager, iterator, [("next", types.EphemeralPointer(types.int64)), ("stop", types.int64)]
        )


_RANGE_ITERATOR = _RangeIteratorType("unit_step_range", types.int64)


def _emit_range(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit `range(*args)`, for `args` of (stop) or (start, stop)."""
    start, stop = [I64(0), *args][-2:]
    return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, start), stop])


@intrinsic
def _range_to(typing_context: Any, stop: Any) -> Any:
    """Return `range(stop)`."""
    return _RANGE_ITERATOR(types.int64), _emit_range


@intrinsic
def _range_between(typing_context: Any, start: Any, stop: Any) -> Any:
    """Return `range(start, stop)`."""
    return _RANGE_ITERATOR(types.int64, types.int64), _emit_range


@lower_builtin("iternext", _RangeIteratorType)
def _lower_range_next(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit the pair (next element, whether it is in the range) of the iterator `args[0]`, and advance it."""
    next_pointer, stop = cgutils.unpack_tuple(builder, args[0], 2)
    element = builder.load(next_pointer)
    builder.store(builder.add(element, I64(1), flags=["nsw"]), next_pointer)
    return cgutils.make_anonymous_struct(builder, [element, builder.icmp_signed("<", element, stop)])


RANGE_LOWERINGS = (_emit_range, _lower_range_next)  # part of every cache key, as kernels use them implicitly

# Keyed by the name of the builtin and its number of arguments.
_INTRINSICS = frozendict(
    {
        ("min", 2): _create_select_intrinsic(operator.lt),
        ("max", 2): _create_select_intrinsic(operator.gt),
        ("range", 1): _range_to,
        ("range", 2): _range_between,
    }
)


@register_pass(mutates_CFG=False, analysis_only=False)
class ReplaceBuiltins(FunctionPass):
    """A compiler pass that replaces calls of builtins with `_INTRINSICS`."""

    _name = "seqframe_builtins"

    def __init__(self) -> None:  # abstract in the base class
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        """Rewrite the calls in `state.func_ir`, and return True to report a possible change."""
        for block in state.func_ir.blocks.values():
            iterables = {loop.value.name for loop in block.find_exprs("getiter") if loop.value.is_temp}
            for assignment in block.find_insts(ir.Assign):
                call = assignment.value
                if not isinstance(call, ir.Expr) or call.op != "call" or call.vararg:
                    continue
                for callee in state.func_ir._definitions[call.func.name]:
                    key = (callee.name if isinstance(callee, ir.Global) else None, len(call.args))
                    if key in _INTRINSICS and (callee.name != "range" or assignment.target.name in iterables):
                        callee.name, callee.value = _INTRINSICS[key].__name__, _INTRINSICS[key]
        return True
