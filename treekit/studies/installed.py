"""The versions of installed modules, as opposed to the user's scripts."""

import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_TREEKIT_PACKAGES = ("treekit", "treekit_plugins")
_UNHASHED_SUBPACKAGES = ("views", "studies", "cli", "testing")


@cache
def get_distributions() -> Mapping[str, list[str]]:
    """Return the distributions that provide each top-level module."""
    return metadata.packages_distributions()


@cache
def get_plugin_distributions() -> dict[str, metadata.Distribution]:
    """Return the distribution of each top-level module that registers plugins, in editable installs too."""
    entry_points = sorted(metadata.entry_points(group="treekit"), key=lambda entry_point: entry_point.value)
    return {entry_point.module.partition(".")[0]: entry_point.dist for entry_point in entry_points if entry_point.dist}


@cache
def get_plugin_versions() -> dict[str, str]:
    return {module: distribution.version for module, distribution in get_plugin_distributions().items()}


def get_module_version(module: str | None) -> str | None:
    """Return a version that identifies a module's code, or None for a local module or an editable install."""
    package = (module or "__main__").partition(".")[0]
    if package in _TREEKIT_PACKAGES:
        return _compute_source_version(package)
    return None if package in ("__main__", "__mp_main__") else _get_installed_version(package, _find_location(package))


def _find_location(package: str) -> str | None:
    spec = (
        getattr(sys.modules[package], "__spec__", None) if package in sys.modules else importlib.util.find_spec(package)
    )
    return (spec.origin or next(iter(spec.submodule_search_locations or ()), None)) if spec else None


@cache
def _get_installed_version(package: str, location: str | None) -> str | None:
    if location is None:
        return None
    path = Path(location).resolve()
    if package in sys.stdlib_module_names and (path.suffix != ".py" or path.is_relative_to(_STANDARD_LIBRARY)):
        return "python"
    site_directory = path.parent.parent if path.stem == "__init__" else path.parent
    # A local module may shadow an installed one, and a checkout may contain an egg-info directory.
    providers = [metadata.distribution(name) for name in get_distributions().get(package, ())]
    owners = [
        provider
        for provider in providers
        if provider.read_text("RECORD") and Path(str(provider.locate_file(""))).resolve() == site_directory
    ]
    return " ".join(sorted(f"{provider.name}=={provider.version}" for provider in owners)) or None


@cache
def _compute_source_version(package: str) -> str:
    """Return the version with a digest of the source, which can change without a new version."""
    root = Path(str(_find_location(package))).parent
    digest = hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        if path.relative_to(root).parts[0] not in _UNHASHED_SUBPACKAGES:
            digest.update(path.read_bytes())
    return f"{metadata.version('treekit-ml')} {digest.hexdigest()}"
