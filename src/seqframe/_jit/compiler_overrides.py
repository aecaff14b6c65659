"""Faster replacements for parts of numba's compiler, which are in effect only while a kernel compiles."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from numba.core import base, config, postproc, pythonapi, transforms, typeinfer, types
from numba.core.compiler_lock import global_compiler_lock

_MAX_SCANNED_OBJECTS = 10_000  # loading a cached kernel creates fewer

_get_call_type = types.Function.get_call_type
_run_post_processor = postproc.PostProcessor.run
_to_native_value = pythonapi.PythonAPI.to_native_value
_call_type_cache: dict[Any, Any] = {}


def _get_cached_call_type(function: Any, context: Any, args: Any, kwargs: Any) -> Any:
    """Memoize numba's overload resolution, which tries every overload of an operator at each use."""
    key = (function, tuple(args), tuple(dict(kwargs).items()))
    if key not in _call_type_cache:
        _call_type_cache[key] = _get_call_type(function, context, args, kwargs)
    return _call_type_cache[key]


def _skip_if_inputs_unchanged(
    apply_constraint: Callable[[Any, Any], None], list_inputs: Callable[[Any], list[Any]]
) -> Callable[[Any, Any], None]:
    """Wrap a type constraint's `__call__`, which numba repeats in every round of type inference.

    The wrapper calls it only if the type of a variable in `list_inputs(constraint)` has changed.
    """

    def apply_if_changed(constraint: Any, inferer: Any) -> None:
        input_types = [inferer.typevars[name].type for name in list_inputs(constraint)]
        if input_types != getattr(constraint, "input_types", None):
            apply_constraint(constraint, inferer)
            constraint.input_types = input_types

    return apply_if_changed


def _list_arguments(call: Any) -> list[str]:
    """Return the names of the variables that the type constraint `call` passes as arguments."""
    variables = [*call.args, *dict(call.kws).values(), *filter(None, [call.vararg])]
    return [variable.name for variable in variables]


def _post_process_without_liveness(processor: Any, emit_dels: bool = False, **options: Any) -> None:
    """Skip the liveness analysis that follows most passes. Only `del` statements and generators need it."""
    function_ir = processor.func_ir
    if emit_dels or function_ir.is_generator:
        _run_post_processor(processor, emit_dels, **options)
    else:
        function_ir.blocks = transforms.canonicalize_cfg(function_ir.blocks)
        function_ir.variable_lifetime = postproc.VariableLifetime(function_ir.blocks)
        function_ir.generator_info = None


def _unbox_argument(api: Any, numba_type: Any, python_object: Any) -> Any:
    """Emit the conversion of a kernel's argument, without a second check of an array's element size."""
    if api.context.enable_nrt or not isinstance(numba_type, types.Array):
        return _to_native_value(api, numba_type, python_object)
    builder = api.builder
    with builder.goto_entry_block():
        array_pointer = builder.alloca(api.context.get_value_type(numba_type))
    api.numba_array_adaptor(python_object, builder.bitcast(array_pointer, api.voidptr))
    return pythonapi.NativeValue(builder.load(array_pointer))


# Each entry is (owner, attribute name, replacement).
_OVERRIDES = (
    (config, "DISABLE_JIT", False),  # kernels cannot run as plain Python
    (types.Function, "get_call_type", _get_cached_call_type),
    (postproc.PostProcessor, "run", _post_process_without_liveness),
    (pythonapi.PythonAPI, "to_native_value", _unbox_argument),
    (base, "_has_loc", cache(base._has_loc)),
    *(
        (constraint_class, "__call__", _skip_if_inputs_unchanged(constraint_class.__call__, list_inputs))
        for constraint_class, list_inputs in (
            (typeinfer.CallConstraint, lambda call: [call.func, *_list_arguments(call)]),
            (typeinfer.IntrinsicCallConstraint, _list_arguments),
            (typeinfer.GetAttrConstraint, lambda constraint: [constraint.value.name]),
        )
    ),
)


def _resume_garbage_collection() -> None:
    """Enable garbage collection, and move a compilation's objects to the oldest generation without a scan."""
    if gc.get_count()[0] > _MAX_SCANNED_OBJECTS and not gc.get_freeze_count():  # keeps the user's `gc.freeze`
        gc.freeze()
        gc.unfreeze()
    gc.enable()


@contextmanager
def apply_compiler_overrides() -> Iterator[None]:
    """Apply `_OVERRIDES` and pause garbage collection. numba's lock keeps them from the user's functions."""
    with global_compiler_lock, ExitStack() as restore:
        for owner, name, replacement in _OVERRIDES:
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, replacement)
        if gc.isenabled():
            restore.callback(_resume_garbage_collection)
            gc.disable()  # the compiler creates millions of long-lived objects
        yield
