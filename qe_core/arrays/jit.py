"""Numba compilation settings and intrinsics for the inner loops."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic


def jit[Function: Callable](function: Function) -> Function:
    """Compile `function` on its first call and cache the machine code on disk.

    Write kernels as plain loops over arrays: NumPy calls inside a kernel are much slower to compile.
    """
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> tuple[Any, Callable]:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        hints = [ir.IntType(32)(hint) for hint in (0, 3, 1)]  # read access, highest locality, data cache
        function_type = ir.FunctionType(ir.VoidType(), [operand.type for operand in (address, *hints)])
        instruction = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        builder.call(instruction, [address, *hints])

    return numba.void(array, numba.intp), generate_code


# In a kernel, `prefetch(array, index)` starts loading that element. `index` may be out of bounds.
prefetch = cast(Callable[[np.ndarray, int], None], _prefetch)
