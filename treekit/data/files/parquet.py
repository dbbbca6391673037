"""Read Parquet files."""

import io
import json
from typing import Any

import pandas as pd

from treekit.data.files.binary import use_library
from treekit.data.files.content import check_size


def read_parquet(data: bytes) -> pd.DataFrame:
    with use_library("pyarrow.parquet", "parquet", "a Parquet file") as parquet:
        # In nanoseconds, the default, Spark's INT96 timestamps wrap around outside the years 1677 to 2262.
        file = parquet.ParquetFile(io.BytesIO(data), coerce_int96_timestamp_unit="us")
        metadata = file.metadata
        n_bytes = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
        check_size(n_bytes, metadata.num_rows * metadata.num_columns)
        frame = _convert_table(file.read())
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(index_names) if index_names else frame).reset_index(drop=True).rename(columns=str)


def _convert_table(table: Any) -> pd.DataFrame:
    import pyarrow as pa

    metadata = table.schema.pandas_metadata
    for column in metadata["columns"] if metadata else ():
        # pandas records the names of Arrow-backed dtypes, but cannot parse all of them.
        if str(column.get("numpy_type")).endswith("[pyarrow]"):
            column["numpy_type"] = "object"
    table = pa.table(
        list(map(_cast_column, table.columns)),
        names=table.column_names,
        metadata={"pandas": json.dumps(metadata)} if metadata else None,
    )
    return table.to_pandas(
        integer_object_nulls=True,
        date_as_object=False,
        types_mapper=_choose_dtype,
    )


def _choose_dtype(arrow_type: Any) -> Any:
    """Leave nested columns in Arrow: they are never features, and some of their values have no Python equivalent."""
    from pyarrow import types

    is_view = types.is_list_view(arrow_type) or types.is_large_list_view(arrow_type)  # ArrowDtype lacks these.
    return pd.ArrowDtype(arrow_type) if types.is_nested(arrow_type) and not is_view else None


def _cast_column(column: Any) -> Any:
    """Cast the Arrow types that pandas cannot always represent."""
    import pyarrow as pa

    if pa.types.is_time(column.type):  # `datetime.time` has neither nanoseconds nor 24:00.
        return column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    if pa.types.is_timestamp(column.type) and column.type.tz:
        try:
            pa.scalar(0, column.type).as_py()
        except ValueError, KeyError:  # The stored values are in UTC, so an unknown zone loses no information.
            return column.cast(pa.timestamp(column.type.unit, "UTC"))
    return column
