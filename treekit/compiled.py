"""Compiled kernels, for the core and for plugins.

A kernel's annotations are its one signature, so it compiles once, on its first call, and is then read from a cache on
disk until its code, a helper or a constant that it reads changes. An annotation is `int`, `float`, `bool`, an array
type of this module, or a `NamedTuple` of those. A kernel releases the GIL and cannot allocate: the caller passes every
array, and the `...Out` ones are writable. It checks no bounds, so the caller validates every shape.
"""

from treekit.runtime.array_types import Bytes2 as Bytes2
from treekit.runtime.array_types import Bytes2Out as Bytes2Out
from treekit.runtime.array_types import Floats as Floats
from treekit.runtime.array_types import Floats2 as Floats2
from treekit.runtime.array_types import Floats2Out as Floats2Out
from treekit.runtime.array_types import Floats3Out as Floats3Out
from treekit.runtime.array_types import FloatsOut as FloatsOut
from treekit.runtime.array_types import Ints as Ints
from treekit.runtime.array_types import Ints2 as Ints2
from treekit.runtime.array_types import Ints2Out as Ints2Out
from treekit.runtime.array_types import Ints32 as Ints32
from treekit.runtime.array_types import Ints32Out as Ints32Out
from treekit.runtime.array_types import IntsOut as IntsOut
from treekit.runtime.array_types import Keys as Keys
from treekit.runtime.array_types import Keys2 as Keys2
from treekit.runtime.array_types import Keys2Out as Keys2Out
from treekit.runtime.array_types import KeysOut as KeysOut
from treekit.runtime.array_types import Mask as Mask
from treekit.runtime.array_types import Mask2 as Mask2
from treekit.runtime.array_types import Mask2Out as Mask2Out
from treekit.runtime.array_types import MaskOut as MaskOut
from treekit.runtime.array_types import Matrix as Matrix
from treekit.runtime.array_types import Shorts2 as Shorts2
from treekit.runtime.array_types import Shorts2Out as Shorts2Out
from treekit.runtime.array_types import uint32 as uint32
from treekit.runtime.array_types import uint64 as uint64
from treekit.runtime.compiler import helper as helper
from treekit.runtime.compiler import inline as inline
from treekit.runtime.compiler import kernel as kernel
from treekit.runtime.intrinsics import accumulate as accumulate
from treekit.runtime.intrinsics import add_pair as add_pair
from treekit.runtime.intrinsics import add_vector as add_vector
from treekit.runtime.intrinsics import prefetch as prefetch
from treekit.runtime.intrinsics import trailing_zeros as trailing_zeros
