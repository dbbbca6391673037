"""Encode X as a float64 matrix. `fit` infers a schema, and `predict` applies it."""

import collections
import functools
import numbers
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treekit.arrays import read_only
from treekit.data.cells import EXACT_INTEGER_LIMIT, NumericCells, read_objects
from treekit.data.columns import encode_column, infer_column, validate_float_precision
from treekit.data.limits import check_shape
from treekit.data.schema import Column, Schema
from treekit.data.sources import Source, is_frame, is_row, is_sparse, open_table
from treekit.data.units import is_quantity
from treekit.data.unknown_categories import CategoryCounts
from treekit.data.values import encode_values
from treekit.errors import DataError, ParameterError

Matrix = NDArray[np.float64]
type CountsByFeature = collections.defaultdict[int, CategoryCounts]

_CELLS_PER_CHUNK = 1 << 22
_FLOAT64 = np.dtype(np.float64)
_FLOAT_TYPES = frozenset({float, np.float64, np.float32})


def open_training_data(X: Any) -> Source:
    source = open_table(X)
    if not source.n_rows or not source.n_columns:
        empty_axis = "feature(s)" if source.n_rows else "sample(s)"
        shape = (source.n_rows, source.n_columns)
        raise DataError(f"X is empty: it has 0 {empty_axis} (shape={shape}) while a minimum of 1 is required.")
    return source


def infer_features(
    source: Source, categorical_features: Any, row_mask: NDArray[np.bool_] | None = None
) -> tuple[Schema, Matrix]:
    """Infer the schema from the rows where `row_mask` is true, and encode them. The matrix may be a view of X."""
    if source.labels is not None and source.named:
        _validate_unique_names(source.labels, source.labels)
        schema = Schema(tuple(Column(name, "numeric") for name in source.labels), named=True)
    else:
        schema = _make_unnamed_schema(source.n_columns)
    categorical_indices = resolve_categorical_features(categorical_features, schema)

    def read_cells(position: int) -> Any:
        cells = source.read(position, f"Column {schema.names[position]!r}")
        return cells if row_mask is None else cells.take(row_mask)

    if source.to_matrix is not None and not categorical_indices:
        matrix = source.to_matrix() if row_mask is None else source.to_matrix()[row_mask]
        if source.int64_positions and not -EXACT_INTEGER_LIMIT < matrix.min() <= matrix.max() < EXACT_INTEGER_LIMIT:
            for position in source.int64_positions:
                cells: NumericCells = read_cells(position)
                validate_float_precision(schema.names[position], cells, matrix[:, position])
        return schema, read_only(matrix)

    matrix = np.empty((source.n_rows if row_mask is None else np.count_nonzero(row_mask), source.n_columns), order="F")
    columns = []
    for position, name in enumerate(schema.names):
        column, matrix[:, position] = infer_column(name, read_cells(position), position in categorical_indices)
        columns.append(column)
    return Schema(tuple(columns), schema.named), read_only(matrix)


def encode_features(
    schema: Schema, X: Any, model_name: str = "the model", counts: CountsByFeature | None = None
) -> Matrix:
    """Encode X for prediction, as a read-only matrix that may be a view of X. Error messages use `model_name`.

    The values of categorical columns are added to `counts`.
    """
    is_float_matrix = type(X) is np.ndarray and X.dtype is _FLOAT64 and X.ndim == 2 and X.flags.aligned
    if is_float_matrix and schema.is_all_numeric and X.shape[1] == len(schema.columns):
        check_shape("X", *X.shape)
        return read_only(X)
    source = open_table(X)
    positions = match_columns(schema, source, model_name)
    if source.to_matrix is not None and schema.is_all_numeric and positions == list(range(source.n_columns)):
        return read_only(source.to_matrix())
    matrix = np.empty((source.n_rows, len(schema)), order="F")
    for feature, (column, position) in enumerate(zip(schema, positions, strict=True)):
        cells = source.read(position, f"Column {column.name!r}")
        matrix[:, feature] = encode_column(column, cells)
        if counts is not None and column.is_categorical:
            counts[feature].add_cells(cells, matrix[:, feature])
    return read_only(matrix)


def encode_in_chunks(
    schema: Schema, X: Any, model_name: str = "the model", counts: CountsByFeature | None = None
) -> Iterator[Matrix]:
    """Yield X encoded. A sparse X is yielded in chunks of rows, to bound memory; any other X is one chunk."""
    if not is_sparse(X) or X.ndim != 2 or not X.shape[0]:
        yield encode_features(schema, X, model_name, counts)
        return
    check_shape("X", *X.shape)
    csr = X.tocsr()
    chunk_size = max(1, _CELLS_PER_CHUNK // max(1, X.shape[1]))
    for start in range(0, X.shape[0], chunk_size):
        yield encode_features(schema, csr[start : start + chunk_size], model_name, counts)


def encode_row(schema: Schema, row: Any, counts: CountsByFeature | None = None) -> Matrix:
    """Encode a mapping or a sequence as a read-only matrix of shape (1, n_features).

    Unknown categories are added to `counts`.
    """
    encoded: list[float] = []
    for column, value in zip(schema.columns, get_row_values(schema, row), strict=True):
        cls = type(value)
        if column.kind == "numeric" and (
            cls in _FLOAT_TYPES or (cls is int and -EXACT_INTEGER_LIMIT < value < EXACT_INTEGER_LIMIT)
        ):
            encoded.append(value)
        elif (cls is str or cls is bool or cls is int) and value in column.codes:
            encoded.append(column.codes[value])
        elif value is None:
            encoded.append(np.nan)
        else:
            subject = f"Column {column.name!r}"
            if is_quantity(cls):
                code = encode_column(column, read_objects((value,), subject))[0]
            else:
                code = encode_values(column, (value,))[0]
            if code != code and counts is not None and column.is_categorical:
                counts[len(encoded)].add_cells(read_objects((value,), subject), np.array([code]))
            encoded.append(code)
    matrix = np.array([encoded], dtype=np.float64)
    matrix.setflags(write=False)
    return matrix


def get_row_values(schema: Schema, row: Any) -> Sequence[Any]:
    """Return the unencoded values of `row`, in the order of the schema's columns."""
    if type(row) is dict or (type(row) is not list and isinstance(row, Mapping)):
        try:
            # Copy other mappings, because a lookup in a defaultdict would insert the missing key.
            by_name = row if type(row) is dict else dict(row)
            return [by_name[name] for name in schema.names]
        except KeyError:
            return _select_values(schema, row.keys(), list(row.values()), can_match_by_position=False)
    if type(row) not in (list, tuple):
        if type(row) is not np.ndarray and hasattr(row, "keys") and hasattr(row, "tolist"):  # a row of a pandas frame
            return _select_values(schema, row.keys(), row.tolist(), can_match_by_position=True)
        if not is_row(row) or getattr(row, "ndim", 1) != 1 or is_frame(row):
            raise DataError(
                f"One row must be a mapping or a flat sequence of values, not {reprlib.repr(row)}. "
                "For a table, use predict."
            )
        if set(getattr(row, "_fields", ())) >= set(schema.names):  # a named tuple
            return [getattr(row, name) for name in schema.names]
    if len(row) != len(schema.columns):
        raise _make_feature_count_error("The row", len(row), schema, "the model")
    return row


def _select_values(
    schema: Schema, labels: Iterable[Any], values: Sequence[Any], can_match_by_position: bool
) -> list[Any]:
    """Select the values of a labelled row by the same rules as the columns of a table."""
    source = Source(1, len(values), values.__getitem__, tuple(map(str, labels)))
    positions = match_columns(schema, source, "the model", "The row", can_match_by_position)
    return [values[position] for position in positions]


def match_columns(
    schema: Schema, source: Source, model_name: str, subject: str = "X", can_match_by_position: bool = True
) -> list[int]:
    """Find each feature's position in the source: by name where both sides have names, otherwise by position."""
    labels = source.labels
    if labels is not None:
        position_by_label = {label: position for position, label in enumerate(labels)}
        # An unnamed model may have been fitted on a frame whose labels were 0, 1, 2.
        name_variants = [schema.names] if schema.named else [schema.names, tuple(map(str, range(len(schema))))]
        for names in name_variants:
            if all(name in position_by_label for name in names):
                _validate_unique_names(labels, names)
                if names is schema.names or source.n_columns == len(schema):
                    return [position_by_label[name] for name in names]
        if (schema.named and source.named) or not can_match_by_position:
            missing_names = [name for name in schema.names if name not in position_by_label] or list(schema.names)
            raise DataError(
                f"{subject} lacks the column{'s' * (len(missing_names) > 1)} {_format_list(missing_names)}, "
                f"which {model_name} was fitted on. It has {_format_list(labels)}."
            )
    if source.n_columns != len(schema):
        raise _make_feature_count_error(subject, source.n_columns, schema, model_name)
    return list(range(len(schema)))


def _make_feature_count_error(subject: str, n_columns: int, schema: Schema, model_name: str) -> DataError:
    return DataError(
        f"{subject} has {n_columns} features, but {model_name} is expecting {len(schema)} features as input: "
        f"{_format_list(schema.names)}."
    )


def _validate_unique_names(labels: Sequence[str], required_names: Sequence[str]) -> None:
    if len(set(labels)) < len(labels):
        counts = collections.Counter(labels)
        if duplicates := [name for name in dict.fromkeys(required_names) if counts[name] > 1]:
            raise DataError(
                f"X has duplicate column names: {_format_list(duplicates)}. Give each column a unique name."
            )


def _format_list(names: Sequence[Any], max_count: int = 20) -> str:
    text = ", ".join(map(repr, names[:max_count])) or "none"
    return text if len(names) <= max_count else f"{text} and {len(names) - max_count} more"


@functools.lru_cache(maxsize=32)
def _make_unnamed_schema(n_columns: int) -> Schema:
    return Schema(tuple(Column(f"x{position}", "numeric") for position in range(n_columns)), named=False)


def resolve_categorical_features(categorical_features: Any, schema: Schema) -> set[int]:
    """Resolve `categorical_features`: a mask, positions, names, "from_dtype" or None."""
    if categorical_features is None or (isinstance(categorical_features, str) and categorical_features == "from_dtype"):
        return set()
    is_collection = isinstance(categorical_features, Iterable) and not isinstance(categorical_features, str | Mapping)
    items = list(categorical_features) if is_collection else [None]
    n_columns = len(schema)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns:
            raise ParameterError(
                f"categorical_features is a mask of length {len(items)}, but X has {n_columns} columns."
            )
        return {position for position, item in enumerate(items) if item}
    if all(isinstance(item, str) for item in items):
        if unknown := [str(item) for item in items if item not in schema.names]:
            raise ParameterError(
                f"categorical_features names {_format_list(unknown)}, "
                f"but the columns of X are {_format_list(schema.names)}."
            )
        return {schema.names.index(item) for item in items}
    positions = [int(item) for item in items if isinstance(item, numbers.Integral) and not isinstance(item, bool)]
    if len(positions) < len(items):
        raise ParameterError(
            "categorical_features must be a list of column names, a list of positions, a boolean mask, "
            f"'from_dtype' or None, not {reprlib.repr(categorical_features)}."
        )
    if out_of_range := [position for position in positions if not 0 <= position < n_columns]:
        raise ParameterError(
            f"categorical_features holds {_format_list(out_of_range)}, but positions run from 0 to {n_columns - 1}."
        )
    return set(positions)
