"""Annotations that tell both mypy and numba the type of a kernel's argument. The `...Out` types are writable."""

from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

Floats = Annotated[NDArray[np.float64], types.Array(types.float64, 1, "C", readonly=True)]
FloatsOut = Annotated[NDArray[np.float64], types.float64[::1]]
Floats2 = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "C", readonly=True)]
Floats2Out = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Floats3Out = Annotated[NDArray[np.float64], types.float64[:, :, ::1]]
Matrix = Annotated[NDArray[np.float64], types.Array(types.float64, 2, "A", readonly=True)]
Ints = Annotated[NDArray[np.int64], types.Array(types.int64, 1, "C", readonly=True)]
IntsOut = Annotated[NDArray[np.int64], types.int64[::1]]
Ints2 = Annotated[NDArray[np.int64], types.Array(types.int64, 2, "C", readonly=True)]
Ints2Out = Annotated[NDArray[np.int64], types.int64[:, ::1]]
Ints32 = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]
Ints32Out = Annotated[NDArray[np.int32], types.int32[::1]]
Keys = Annotated[NDArray[np.uint64], types.Array(types.uint64, 1, "C", readonly=True)]
KeysOut = Annotated[NDArray[np.uint64], types.uint64[::1]]
Keys2 = Annotated[NDArray[np.uint64], types.Array(types.uint64, 2, "C", readonly=True)]
Keys2Out = Annotated[NDArray[np.uint64], types.uint64[:, ::1]]
Shorts2 = Annotated[NDArray[np.uint16], types.Array(types.uint16, 2, "C", readonly=True)]
Shorts2Out = Annotated[NDArray[np.uint16], types.uint16[:, ::1]]
Bytes2 = Annotated[NDArray[np.uint8], types.Array(types.uint8, 2, "C", readonly=True)]
Bytes2Out = Annotated[NDArray[np.uint8], types.uint8[:, ::1]]
Mask = Annotated[NDArray[np.bool_], types.Array(types.boolean, 1, "C", readonly=True)]
MaskOut = Annotated[NDArray[np.bool_], types.boolean[::1]]
Mask2 = Annotated[NDArray[np.bool_], types.Array(types.boolean, 2, "C", readonly=True)]
Mask2Out = Annotated[NDArray[np.bool_], types.boolean[:, ::1]]

# Casts for use in kernels. numba compiles an unsigned index without the test for a negative one.
uint32: Any = np.uint32
uint64: Any = np.uint64
