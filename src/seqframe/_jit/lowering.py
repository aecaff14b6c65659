"""Lowering of numba's IR to LLVM IR, with fewer instructions for LLVM to remove than numba's own."""

from collections import Counter
from typing import Any

from numba.core import callconv, cgutils, lowering, types
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.ir import Assign

from seqframe._jit.pointers import BOUNDS_CHECKED


class CompactLower(lowering.Lower):
    """Keeps variables that are assigned once in LLVM registers, and emits short calls of jitted functions.

    numba gives most variables a stack slot, and LLVM is slow to promote large records from the stack.
    """

    def _find_singly_assigned_variable(self) -> None:
        """Find the variables to keep in registers. In SSA form, their assignment dominates each use."""
        n_assignments = Counter(
            assignment.target.name
            for block in self.blocks.values()
            for assignment in block.find_insts(Assign)
        )
        self._registers = {name: None for name, count in n_assignments.items() if count == 1}
        self._singly_assigned_vars: set[str] = set()  # numba's own registers, which last for one block
        self._blk_local_varmap: dict[str, Any] = {}

    def lower_function_body(self) -> Any:
        """Lower the blocks in topological order, so that each register is assigned before it is read."""
        self.blkmap |= {label: self.function.append_basic_block(f"B{label}") for label in self.blocks}
        self.pre_lower()
        entry_block = self.builder.basic_block
        for label in compute_cfg_from_blocks(self.blocks).topo_order():
            self.builder.position_at_end(self.blkmap[label])
            self.lower_block(self.blocks[label])
        self.post_lower()
        return entry_block

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """Assign the LLVM `value` to the variable `name`, in its register or its stack slot."""
        if name in self._registers:
            self._registers[name] = value
        else:
            self._alloca_var(name, self.typeof(name))
            self.builder.store(value, self.getvar(name))

    def loadvar(self, name: str) -> Any:
        """Return the LLVM value of the variable `name`, from its register or its stack slot."""
        return self._registers[name] if name in self._registers else super().loadvar(name)

    def lower_inst(self, instruction: Any) -> None:
        """Lower `instruction`, and record its source line for the message of a failed bounds check."""
        self.builder.source_line = BOUNDS_CHECKED and instruction.loc.short()
        super().lower_inst(instruction)

    def lower_expr(self, result_type: Any, expression: Any) -> Any:
        """Lower `expression`, reading a loop's (element, is valid) pair without a copy on the stack."""
        if expression.op in ("pair_first", "pair_second"):
            pair = self.loadvar(expression.value.name)
            return self.builder.extract_value(pair, int(expression.op == "pair_second"))
        return super().lower_expr(result_type, expression)

    def _lower_call_normal(self, function_type: Any, call: Any, signature: Any) -> Any:
        """Lower `call`. Jitted code has no `try`, so a jitted callee's exception is passed on undecoded."""
        if not isinstance(function_type, types.Dispatcher) or isinstance(
            signature.return_type, types.Optional
        ):
            return super()._lower_call_normal(function_type, call, signature)
        context, builder = self.context, self.builder
        callee = function_type.dispatcher.overloads[signature.args]
        context.add_linking_libs([callee.library])
        function = context.declare_function(builder.module, callee.fndesc)
        arguments = self.fold_call_args(function_type, signature, call.args, call.vararg, call.kws)
        packed_arguments = context.get_arg_packer(signature.args).as_arguments(builder, arguments)
        result_pointer = cgutils.alloca_once(builder, function.args[0].type.pointee)
        exception_pointer = self.call_conv._get_excinfo_argument(builder.function)
        status = builder.call(function, [result_pointer, exception_pointer, *packed_arguments])
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", status, callconv.RETCODE_OK)):
            builder.ret(status)
        return context.get_returned_value(builder, signature.return_type, builder.load(result_pointer))
