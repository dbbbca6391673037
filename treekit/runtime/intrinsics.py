"""Instructions that kernels need and numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from treekit.runtime.compiler import inline

# The callback of `call_block_function`: (count, buffer, first scalar, second scalar, constants).
_FLOAT_POINTER = types.CPointer(types.float64)
BLOCK_FUNCTION_SIGNATURE = types.void(types.int64, _FLOAT_POINTER, types.float64, types.float64, _FLOAT_POINTER)


def _prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Hint that array[row, column] will soon be read. An index out of range does no harm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array_type = signature.args[0]
        int32 = ir.IntType(32)
        matrix = context.make_array(array_type)(context, builder, arguments[0])
        item = cgutils.get_item_pointer(context, builder, array_type, matrix, arguments[1:])
        address = builder.bitcast(item, cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # to read, into every cache level, as data

    return types.void(array, types.int64, types.int64), emit


def _accumulate(_: Any, total: Any, term: Any) -> Any:
    """Return total + term, and allow a loop of such additions to be vectorized, which changes their order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc",))

    return types.float64(types.float64, types.float64), emit


def _add_vector(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Add a tuple of `values` to array[index:], with one load and one store. Items have 64 bits."""
    operation = "add" if isinstance(array.dtype, types.Integer) else "fadd"

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector_type = ir.VectorType(context.get_value_type(array.dtype), len(values))
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector_type.as_pointer())
        vector = vector_type(None)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, arguments[2])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
        builder.store(getattr(builder, operation)(builder.load(address, align=8), vector), address, align=8)

    return types.void(array.dtype[::1], types.uint64, types.UniTuple(array.dtype, len(values))), emit


def _assume(_: Any, condition: Any) -> Any:
    """Let the compiler rely on `condition`, which must be true."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.assume(arguments[0])

    return types.void(types.boolean), emit


def _trailing_zeros(_: Any, bits: Any) -> Any:
    """Return the position of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), emit


def _call_block_function(_: Any, address: Any, count: Any, buffer: Any, first: Any, second: Any, constants: Any) -> Any:
    """Call the C function at `address`, which has the type BLOCK_FUNCTION_SIGNATURE. Arrays are passed as pointers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args[1:], arguments[1:], strict=True)
        ]
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(arguments[0], function_type.as_pointer()), values)

    return types.void(types.int64, types.int64, buffer, types.float64, types.float64, constants), emit


def _call_function(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address`, which takes and returns int64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(values[0].type, [values[0].type] * len(arguments))
        function = builder.inttoptr(values[0], function_type.as_pointer())
        return builder.call(function, cgutils.unpack_tuple(builder, values[1]))

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), emit


def _get_stack_address(_: Any, value: Any) -> Any:
    """Copy a named tuple to the stack, and return an address that is valid until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, arguments[0]), ir.IntType(64))

    return types.int64(value), emit


def _load_tuple(_: Any, address: Any, tuple_type: Any) -> Any:
    """Return the named tuple at an address from `get_stack_address`, given its type from `get_numba_type`."""

    def load(builder: Any, pointer: Any) -> Any:
        # Loading field by field lets LLVM drop those that are not used.
        value_type = pointer.type.pointee
        if not isinstance(value_type, ir.Aggregate):
            return builder.load(pointer)
        value = value_type(ir.Undefined)
        for index in range(len(value_type.elements)):
            value = builder.insert_value(value, load(builder, cgutils.gep_inbounds(builder, pointer, 0, index)), index)
        return value

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return load(builder, builder.inttoptr(arguments[0], context.get_value_type(signature.return_type).as_pointer()))

    return tuple_type.instance_type(types.int64, tuple_type), emit


accumulate: Any = intrinsic(_accumulate)
add_vector: Any = intrinsic(_add_vector)
assume: Any = intrinsic(_assume)
call_block_function: Any = intrinsic(_call_block_function)
call_function: Any = intrinsic(_call_function)
get_stack_address: Any = intrinsic(_get_stack_address)
load_tuple: Any = intrinsic(_load_tuple)
prefetch: Any = intrinsic(_prefetch)
trailing_zeros: Any = intrinsic(_trailing_zeros)


@inline
def add_pair(array: Any, index: int, first: float, second: float) -> None:
    """Add two numbers to array[index] and array[index + 1]."""
    add_vector(array, index, (first, second))
