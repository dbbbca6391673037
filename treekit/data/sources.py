"""Wrap any supported container as a table whose columns are read on demand."""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from treekit.data.cells import Cells, attach_unit, read_array, read_objects
from treekit.data.limits import check_dense_cells, check_shape
from treekit.data.series import is_library_instance, read_series
from treekit.data.units import is_quantity
from treekit.errors import DataError


@attrs.frozen(eq=False)
class Source:
    """The user's table, before encoding.

    labels: the column labels as text, or None if the container has none.
    get_column: returns the column at a position, in the container's native type.
    to_matrix: returns the table as float64. It is None unless every column has a NumPy integer or float dtype.
    int64_positions: the positions of the 64-bit integer columns, which `to_matrix` may round.
    """

    n_rows: int
    n_columns: int
    get_column: Callable[[int], Any]
    labels: tuple[str, ...] | None = None
    to_matrix: Callable[[], NDArray[np.float64]] | None = None
    int64_positions: Sequence[int] = ()

    @property
    def named(self) -> bool:
        """Whether the columns have names. pandas' default labels 0, 1, 2 do not count."""
        return self.labels is not None and any(label != str(position) for position, label in enumerate(self.labels))

    def read(self, position: int, subject: str) -> Cells:
        return read_column(self.get_column(position), subject)


def read_column(values: Any, subject: str) -> Cells:
    """Read any one-dimensional container. `subject` names it in error messages."""
    if isinstance(values, np.ndarray):
        return read_array(values, subject)
    values = unwrap_narwhals(values)
    if isinstance(values, list | tuple):
        return read_objects(values, subject)
    if is_quantity(type(values)):
        return attach_unit(read_column(values.magnitude, subject), values.units)
    cells = read_series(values, subject)
    return read_array(np.asarray(values), subject) if cells is None else cells


def unwrap_narwhals(value: Any) -> Any:
    """Return the native frame or series inside a narwhals object, and any other value unchanged."""
    return value.to_native() if is_library_instance(value, "narwhals", "DataFrame", "LazyFrame", "Series") else value


def is_frame(table: Any) -> bool:
    return (
        is_library_instance(table, "pandas", "DataFrame")
        or is_library_instance(table, "polars", "DataFrame")
        or is_library_instance(table, "narwhals", "DataFrame")
        or is_library_instance(table, "pyarrow", "Table", "RecordBatch")
    )


def is_row(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return True
    return (isinstance(value, Sequence) and not isinstance(value, str | bytes)) or getattr(value, "ndim", 0) > 0


def is_sparse(value: Any) -> bool:
    return is_library_instance(value, "scipy.sparse", "sparray", "spmatrix")


def make_dense(sparse: Any, name: str) -> NDArray[Any]:
    check_dense_cells(name, math.prod(sparse.shape))
    return np.asarray(sparse.toarray())


def open_table(table: Any, name: str = "X") -> Source:
    """Open a frame, an array, a sparse matrix or a list of rows."""
    table = unwrap_narwhals(table)
    if len(shape := getattr(table, "shape", ())) == 2:
        check_shape(name, *shape)
    if isinstance(table, np.ndarray):
        return _open_array(table, name)
    if isinstance(table, list | tuple):
        return _open_rows(table, name)
    if is_library_instance(table, "pandas", "DataFrame"):
        return _open_pandas(table)
    if is_frame(table):
        return _open_columnar(table)
    if is_sparse(table):
        return _open_array(make_dense(table, name), name)
    if is_quantity(type(table)):
        magnitudes = _open_array(np.asanyarray(table.magnitude), name)
        return Source(magnitudes.n_rows, magnitudes.n_columns, lambda position: table[:, position])
    if isinstance(table, Mapping) and any(is_quantity(type(column)) for column in table.values()):
        return _open_mapping(table, name)
    if hasattr(table, "__array__"):
        return _open_array(np.asarray(table), name)
    hint = "Pass an array, a list of rows, or a pandas, polars or pyarrow table."
    if is_library_instance(table, "polars", "LazyFrame"):
        hint = "Call its collect() first."
    elif isinstance(table, str) or hasattr(table, "__fspath__"):
        hint = "To use a file, pass tk.read_table(path)."
    raise DataError(f"{name} is a {type(table).__name__}, which is not a table. {hint}")


def _open_array(array: NDArray[Any], name: str) -> Source:
    if array.dtype.names and array.ndim == 1:
        fields = array.dtype.names
        return Source(len(array), len(fields), lambda position: array[fields[position]], fields)
    if array.ndim != 2:
        raise _make_dimension_error(name, array.shape)
    is_masked = type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray)
    cells = array if is_masked else np.asarray(array)  # A np.matrix would keep its columns two-dimensional.
    n_rows, n_columns = array.shape
    return Source(
        n_rows,
        n_columns,
        lambda position: cells[:, position],
        to_matrix=(lambda: _to_aligned_floats(cells)) if array.dtype.kind in "fiu" and not is_masked else None,
        int64_positions=range(n_columns) if _is_64_bit_integer(array.dtype) else (),
    )


def _open_rows(rows: Sequence[Any], name: str) -> Source:
    if rows and isinstance(rows[0], Mapping):
        raise DataError(f"{name} is a list of mappings. Make it a table first, as with pandas.DataFrame({name}).")
    if not rows or not is_row(rows[0]):
        raise _make_dimension_error(name, (len(rows),))
    n_columns = len(rows[0])
    if not set(map(type, rows)) <= {list, tuple} or set(map(len, rows)) != {n_columns}:
        for position, row in enumerate(rows):
            if not is_row(row) or len(row) != n_columns:
                raise DataError(
                    f"Row {position} of {name} is {reprlib.repr(row)}, but row 0 has {n_columns} values. "
                    "Give every row the same length, with None for missing values."
                )
    return Source(len(rows), n_columns, list(zip(*rows, strict=True)).__getitem__)


def _open_mapping(table: Mapping[Any, Any], name: str) -> Source:
    """Open a mapping of columns directly, because conversion to a data frame would drop their units."""
    columns = list(table.values())
    lengths = {
        key: len(column) if is_row(column) and getattr(column, "ndim", 1) == 1 else None
        for key, column in table.items()
    }
    if None in lengths.values() or len(set(lengths.values())) > 1:
        raise DataError(
            f"{name} must map names to flat columns of one length, but their lengths are {lengths}. "
            "For one row, use predict_one."
        )
    check_shape(name, len(columns[0]), len(columns))
    return Source(len(columns[0]), len(columns), columns.__getitem__, tuple(map(str, table)))


def _open_pandas(frame: Any) -> Source:
    dtypes = frame.dtypes.tolist()
    is_all_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)
    return Source(
        len(frame),
        len(dtypes),
        lambda position: frame.iloc[:, position],
        labels=tuple(map(str, frame.columns.tolist())),
        to_matrix=(lambda: _to_aligned_floats(frame.to_numpy(dtype=np.float64))) if is_all_numeric else None,
        int64_positions=[
            position for position, dtype in enumerate(dtypes) if is_all_numeric and _is_64_bit_integer(dtype)
        ],
    )


def _open_columnar(table: Any) -> Source:
    if is_library_instance(table, "pyarrow", "Table", "RecordBatch"):
        return Source(table.num_rows, table.num_columns, table.column, tuple(table.column_names))
    return Source(table.height, table.width, table.to_series, tuple(table.columns))


def _to_aligned_floats(array: NDArray[Any]) -> NDArray[np.float64]:
    return array.astype(np.float64, copy=not array.flags.aligned)


def _is_64_bit_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu" and dtype.itemsize == 8


def _make_dimension_error(name: str, shape: tuple[int, ...]) -> DataError:
    return DataError(
        f"{name} must have rows and columns, but its shape is {shape}. Reshape your data: "
        f"np.reshape({name}, (-1, 1)) if it is one column, or [{name}] if it is one row."
    )
