"""The files that commands write."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from treekit.cli.messages import print_message
from treekit.errors import ParameterError, TreekitError


def check_output(option: str, output: str, description: str, protected_files: Mapping[str, str | None]) -> None:
    """Validate an output path before a long fit. `protected_files` must not be overwritten."""
    path = Path(output).expanduser()
    if not path.parent.is_dir():
        raise ParameterError(
            f"Cannot save the {description} to {output!r}: there is no directory {str(path.parent)!r}."
        )
    if path.is_dir():
        raise ParameterError(
            f"Cannot save the {description} to {output!r}: that is a directory. Give the name of a file."
        )
    for role, name in protected_files.items():
        if name is not None and is_same_file(output, name):
            raise ParameterError(
                f"{option} {output!r} would overwrite the {role}. Give the {description} a file of its own."
            )


def check_outputs(
    outputs: Sequence[tuple[str, str | None, str]], data: Sequence[str], **protected_files: str | None
) -> None:
    """Check each (option, path, description) against the data files and the preceding outputs.

    Call it again between writes: on a case-insensitive file system, only collisions with existing files are detectable.
    """
    for option, output, description in outputs:
        if output is not None:
            for name in data:
                check_output(option, output, description, {"data": name, **protected_files})
            protected_files[description] = output


def check_image_suffix(option: str, output: str | None) -> None:
    if output is not None and Path(output).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ParameterError(f"{option} {output!r} must end in .png, .svg or .pdf.")


def save_output(content: str | bytes, output: str, description: str) -> None:
    from treekit.data.files.atomic_write import replace_file

    path = Path(output).expanduser()
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            # An atomic rename would replace a pipe or a device, and bypass a file's write protection.
            path.write_bytes(data)
        else:
            replace_file(path, data)
    except OSError as error:
        raise TreekitError(f"Cannot save the {description} to {output!r}: {error.strerror or error}") from error
    print_message(f"Saved the {description} to {output}")


def save_image(plot: Callable[[Any], Any], subject: Any, output: str, description: str) -> None:
    save_output(render_image(plot, subject, Path(output).suffix[1:].lower()), output, description)


def render_image(plot: Callable[[Any], Any], subject: Any, output_format: str) -> bytes:
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure = plot(subject).figure
    buffer = io.BytesIO()
    figure.savefig(buffer, format=output_format, bbox_inches="tight")
    pyplot.close(figure)
    return buffer.getvalue()


def is_same_file(output: str, name: str) -> bool:
    path = Path(output).expanduser()
    other = Path("/dev/stdin" if name == "-" else name).expanduser()
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()
