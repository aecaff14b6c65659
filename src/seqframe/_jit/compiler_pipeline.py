"""A reduced numba compiler pipeline, which compiles the kernels about four times faster.

numba optimizes each function and generates machine code for it, and repeats that in every transitive
caller. This pipeline does both once, on the kernel linked with all of its callees.
"""

from collections.abc import Callable
from functools import partial
from hashlib import sha256
from types import SimpleNamespace
from typing import Any

from numba.core import compiler, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.datamodel import ArgPacker
from numba.core.funcdesc import default_mangler

from seqframe._jit.builtin_intrinsics import ReplaceBuiltins
from seqframe._jit.interrupts import deliver_pending_interrupt
from seqframe._jit.lowering import CompactLower


class _UnoptimizedLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Skip the per-function optimization passes, which the kernel's module pass makes redundant."""
        module.data_layout = self._codegen._data_layout


class _InternalLibrary(_UnoptimizedLibrary):
    """The LLVM IR of an internal function. It is linked into kernels, and never executed by itself."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def finalize(self) -> None:
        """Mark the library as complete, without linking it or generating machine code."""
        self._finalized = True

    def add_llvm_module(self, module: Any) -> None:
        """Keep `module` as it is, where numba would link it into an empty one and then copy that."""
        self._optimize_functions(module)
        self._final_module = self._shared_module = module


class _KernelLibrary(_UnoptimizedLibrary):
    """The LLVM IR of a kernel, which is linked with its callees and optimized once."""

    _linking_libraries: list[Any]

    def add_ir_module(self, module: Any) -> None:
        """Add `module`, and disable optimization of its CPython wrapper, which is long and not hot."""
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):
                function.attributes.update(["noinline", "optnone"])
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Run LLVM's module passes once, without those that numba adds to prune reference counts."""
        for function in self._final_module.functions:
            if not (function.is_declaration or function.name in self._exported_names):
                function.linkage = "internal"  # lets LLVM drop unused arguments and status checks
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)

    def finalize(self) -> None:
        """Link all transitive callees, then optimize and generate machine code."""
        self._exported_names = {function.name for function in self.get_defined_functions()}
        for library in self._linking_libraries:
            if isinstance(library, _InternalLibrary):
                self._linking_libraries += [
                    callee for callee in library._linking_libraries if callee not in self._linking_libraries
                ]
        # The linker drops a function of numba's own unless its callers precede it.
        self._linking_libraries.sort(key=lambda library: not isinstance(library, _InternalLibrary))
        super().finalize()


class _ByValueModel:
    """A data model that passes an argument as one LLVM value, where numba would flatten it into fields."""

    def __init__(self, model: Any) -> None:
        self.get_argument_type = model.get_value_type

    def as_argument(self, _: Any, value: Any) -> Any:
        """Return `value` unchanged."""
        return value

    from_argument = as_argument


def _lookup_argument_model(context: Any, numba_type: Any) -> Any:
    """Return the data model for an argument of `numba_type`, with named tuples passed as one value."""
    model = context.data_model_manager.lookup(numba_type)
    return _ByValueModel(model) if isinstance(numba_type, types.BaseNamedTuple) else model


def _mangle_name(name: str, argument_types: Any, *, abi_tags: Any = (), uid: int | None = None) -> str:
    """Return a symbol name with a hash of `argument_types`, where numba would encode every record field."""
    return default_mangler(
        name, (), abi_tags=[sha256(str(argument_types).encode()).hexdigest()[:16]], uid=uid
    )


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(typed_passes.NativeLowering):
    _name = "seqframe_lowering"
    lowering_class = CompactLower


# Omits the passes for closures, `with` blocks, array expressions, unrolling, prange and reference counts.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    ReplaceBuiltins,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    _LoweringPass,
    typed_passes.NoPythonBackend,
)


class InternalCompiler(compiler.CompilerBase):
    """Compiles a function that only jitted code calls, to LLVM IR."""

    library_class: type = _InternalLibrary

    def define_pipelines(self) -> list[PassManager]:
        """Return the single pipeline, which consists of `_PASSES`."""
        pipeline = PassManager("nopython")
        for compiler_pass in _PASSES:
            pipeline.add_pass(compiler_pass)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compile `function` with this module's name mangling, calling convention and code library."""
        deliver_pending_interrupt()  # numba's state is consistent between two functions
        context = self.state.targetctx
        context.mangler = _mangle_name
        models = SimpleNamespace(lookup=partial(_lookup_argument_model, context))
        context.get_arg_packer = partial(ArgPacker, models)
        self.state.library = self.library_class(context.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class KernelCompiler(InternalCompiler):
    """Compiles a function that Python calls, to machine code."""

    library_class = _KernelLibrary
