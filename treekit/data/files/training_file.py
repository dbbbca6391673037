"""How a model's training file was read, so that prediction input is read the same way."""

import attrs
from attrs import validators

from treekit.data.schema import Schema


@attrs.frozen
class TrainingFile:
    """The values that the `read_table` keywords of the same names had or were inferred to have."""

    decimal: str | None = attrs.field(default=None, validator=validators.in_((None, ".", ",")))
    missing_values: list[str] = attrs.field(
        factory=list,
        hash=False,
        validator=validators.deep_iterable(validators.instance_of(str), validators.instance_of(list)),
    )
    min_year: int | None = attrs.field(default=None, validator=validators.optional(validators.instance_of(int)))


@attrs.frozen
class FileSchema(Schema):
    """The schema of a loaded model whose model file describes its training file."""

    training_file: TrainingFile


def get_training_file(schema: Schema | None) -> TrainingFile:
    return schema.training_file if isinstance(schema, FileSchema) else TrainingFile()
