"""`treekit new-plugin`."""

import re
import unicodedata
from importlib import resources
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from treekit.cli.messages import print_result
from treekit.errors import ParameterError

_FILES = {
    "pyproject.toml": "pyproject.toml.in",
    "README.md": "README.md.in",
    "src/$module/__init__.py": "package.py.in",
    "tests/test_$module.py": "tests.py.in",
}
# With the prefix, these would be treekit's own distribution and its built-in plugins.
_RESERVED_NAMES = ("ml", "plugins")


def new_plugin(
    directory: Annotated[
        Path, typer.Argument(metavar="DIRECTORY", help="A new or empty directory. It names the package.")
    ],
) -> None:
    """Write a plugin package to start from."""
    root = directory.expanduser().resolve()
    names = _derive_names(root.name)
    # Allow hidden files, as in a fresh git clone; no template file is hidden.
    if root.exists() and (not root.is_dir() or any(not path.name.startswith(".") for path in root.iterdir())):
        raise ParameterError(f"{str(directory)!r} exists and is not an empty directory. Give a new name.")
    for target, source in _FILES.items():
        text = (resources.files("treekit.cli") / "template" / source).read_text(encoding="utf-8")
        path = root / Template(target).substitute(names)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(Template(text).substitute(names))
    print_result(
        f"Wrote the package {names['distribution']} to {directory}. In that directory, run:\n\n"
        '  pip install -e ".[test]"\n'
        "  pytest\n"
        f"  treekit fit iris --set criterion={names['package']}:{names['strategy']}"
    )


def _derive_names(directory: str) -> dict[str, str]:
    """Return the template's names. The prefix avoids collisions with keywords, standard modules and other projects."""
    ascii_name = unicodedata.normalize("NFKD", directory).encode("ascii", "ignore").decode()
    package = re.sub(r"[^\w.-]+", "-", ascii_name).strip("-._")
    if not package:
        raise ParameterError(
            f"The directory's name {directory!r} needs a Latin letter or a digit, to name the package."
        )
    identifier = re.sub(r"[-._]+", "_", package).lower().removeprefix("treekit_")
    module = f"treekit_{identifier}_extra" if identifier in _RESERVED_NAMES else f"treekit_{identifier}"
    return {"package": package, "strategy": identifier, "module": module, "distribution": module.replace("_", "-")}
