"""A strategy must modify neither the user's data nor its hooks' arguments."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treekit.grow.fitting import start_fit
from treekit.grow.grower import grow_tree
from treekit.hooks.implementations import get_label
from treekit.hooks.manager import Hook, Hooks
from treekit.runtime.threads import Workers
from treekit.testing.case import Case, Violation
from treekit.testing.state import get_attributes

CHANGES_ARGUMENTS = "It modifies a hook's arguments"
COPY_FIRST = "Work on a copy, and return the result; splits.replace and tree.replace make changed copies."
# The core fills these while a hook runs, or they belong to the plugin.
_IGNORED_ATTRIBUTES = {
    "existing_columns",
    "edge_columns",
    "state",
    "hooks",
    "plan",
    "resources",
    "source",
    "schema",
    "walker",
}
_MAX_DEPTH = 4


def check_user_data(case: Case) -> Iterator[Violation]:
    arguments = case.dataset.arguments
    before = _snapshot_arrays({"data": case.model.make_table(*arguments)})
    copy.copy(case.model).fit(*arguments)
    if changed := _find_first_change(before, _snapshot_arrays({"data": case.model.make_table(*arguments)})):
        yield Violation("It changes the user's data", f"{changed} differs after a fit", COPY_FIRST)


def check_hook_arguments(case: Case) -> Iterator[Violation]:
    hooks = Hooks(case.model.get_parts())
    changes: list[str] = []
    roles = set(case.roles)
    for hook in vars(hooks).values():
        for implementation in hook.implementations if isinstance(hook, Hook) else ():
            if implementation.plugin_name in roles:
                name = f"{get_label(hooks.parts[implementation.plugin_name])}.{hook.name}"
                wrapper = _wrap_hook(implementation.function, implementation.argnames, name, changes)
                setattr(implementation, "function", wrapper)  # noqa: B010
    grow_tree(start_fit(copy.deepcopy(case.table), hooks, Workers(), case.model.random_state))
    if changes:
        yield Violation(CHANGES_ARGUMENTS, "; ".join(dict.fromkeys(changes)), COPY_FIRST)


def _wrap_hook(
    function: Callable[..., Any], names: tuple[str, ...], hook: str, changes: list[str]
) -> Callable[..., Any]:
    def call_and_compare(*values: Any) -> Any:
        arguments = dict(zip(names, values, strict=False))
        before = _snapshot_arrays(arguments)
        result = function(*values)
        if changed := _find_first_change(before, _snapshot_arrays(arguments)):
            changes.append(f"{hook} changed {changed}")
        return result

    return call_and_compare


def _snapshot_arrays(arguments: Mapping[str, Any]) -> dict[str, bytes]:
    return {path: array.tobytes() for path, array in _iter_arrays(arguments)}


def _find_first_change(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str | None:
    return next((path for path in before if path in after and before[path] != after[path]), None)


def _iter_arrays(arguments: Mapping[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the numeric arrays reachable from `arguments`, in breadth-first order."""
    layer = dict(arguments)
    seen = set()
    for _ in range(_MAX_DEPTH):
        next_layer: dict[str, Any] = {}
        for path, value in layer.items():
            if isinstance(value, np.ndarray):
                if value.dtype != object:
                    yield path, value
            elif isinstance(value, dict):
                next_layer |= {f"{path}[{key!r}]": item for key, item in value.items()}
            elif type(value).__module__.startswith("treekit.") and id(value) not in seen and path != "search.best":
                seen.add(id(value))
                fields = get_attributes(value).items()
                next_layer |= {
                    f"{path}.{name}": item
                    for name, item in fields
                    if name[0] != "_" and name not in _IGNORED_ATTRIBUTES
                }
        layer = next_layer
