"""Read one column of pandas, polars or pyarrow. No library is imported unless the input is one of its objects."""

import sys
from typing import Any

import numpy as np

from treekit.data.cells import Cells, CodedCells, NumericCells, attach_unit, read_array, read_codes, read_objects


def is_library_instance(value: Any, library: str, *classes: str) -> bool:
    """Whether `value` is an instance of one of the `classes` of `library`, without importing `library`."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, name, ()) for name in classes))


def read_series(series: Any, subject: str) -> Cells | None:
    """Read a column of a data frame library, or return None for anything else."""
    if is_library_instance(series, "pandas", "Series"):
        return _read_pandas_series(series, subject)
    if is_library_instance(series, "pandas", "Index") or is_library_instance(
        series, "pandas.api.extensions", "ExtensionArray"
    ):
        return _read_pandas_series(sys.modules["pandas"].Series(series), subject)
    if is_library_instance(series, "pyarrow", "Array"):
        return read_series(sys.modules["pyarrow"].chunked_array([series]), subject)
    if is_library_instance(series, "pyarrow", "ChunkedArray") and is_library_instance(
        series.type, "pyarrow", "DictionaryType"
    ):
        # narwhals has no access to the indices of a dictionary array, and treats its values as text.
        combined = series.combine_chunks()
        codes = combined.indices.cast("int64").fill_null(-1).to_numpy()
        return read_codes(codes, combined.dictionary.to_pylist(), is_declared=True, is_ordered=series.type.ordered)
    if is_library_instance(series, "pyarrow", "ChunkedArray") or is_library_instance(series, "polars", "Series"):
        return _read_with_narwhals(series, subject)
    return None


def _read_pandas_series(series: Any, subject: str) -> Cells | None:
    """Read pandas directly, because narwhals infers the dtype of an object column from its first few values."""
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return read_array(series.to_numpy(), subject)
    if is_library_instance(dtype, "pint_pandas", "PintType"):
        magnitudes = _read_pandas_series(series.pint.magnitude, subject)
        return None if magnitudes is None else attach_unit(magnitudes, dtype.units)
    if isinstance(dtype, pd.CategoricalDtype):
        return CodedCells(
            series.array.codes, dtype.categories.tolist(), is_declared=True, is_ordered=bool(dtype.ordered)
        )
    if isinstance(dtype, pd.ArrowDtype):
        return read_series(series.array.__arrow_array__(), subject)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return NumericCells(series.dt.tz_convert(None).to_numpy())
    if isinstance(dtype, pd.PeriodDtype):
        return NumericCells(series.dt.to_timestamp().to_numpy())
    if isinstance(dtype, pd.StringDtype):
        codes, distinct = series.array.factorize()
        return CodedCells(codes, distinct.tolist())
    if isinstance(series.array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        values = series.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return read_array(values, subject, series.array.isna())
    return read_array(np.asarray(series), subject)


def _read_with_narwhals(native: Any, subject: str) -> Cells:
    import narwhals as nw

    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if isinstance(dtype, nw.Decimal) and dtype.scale > 0:
        # Cast through text, so that 0.1 becomes the nearest float. A direct cast can be off by one ulp.
        return NumericCells(series.cast(nw.String).cast(nw.Float64).to_numpy())
    if dtype.is_float() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return NumericCells(series.to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return read_array(series.to_numpy(), subject)
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return read_array(filled.to_numpy(), subject, series.is_null().to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        # In polars, only Enum declares its categories; Categorical shares them with unrelated columns.
        text = series.cast(nw.String)
        distinct = list(dtype.categories) if isinstance(dtype, nw.Enum) else text.drop_nulls().unique().to_list()
        codes = np.full(len(text), -1)
        if distinct:
            indices = text.replace_strict(distinct, list(range(len(distinct))), return_dtype=nw.Int64)
            codes = indices.fill_null(-1).to_numpy()
        is_enum = dtype == nw.Enum
        return CodedCells(codes, distinct, is_declared=is_enum, is_ordered=is_enum)
    return read_objects(series.to_list(), subject)
