"""Record treekit's version in the pickle of an estimator."""

import warnings
from typing import Any

from sklearn.base import BaseEstimator

import treekit
from treekit.errors import TreekitWarning

_VERSION_KEY = "_treekit_version"


class VersionedEstimator(BaseEstimator):
    """An estimator that warns when it is unpickled by another version of treekit."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), _VERSION_KEY: treekit.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.pop(_VERSION_KEY, "0.1.0 or earlier")
        if version != treekit.__version__:
            warnings.warn(
                f"This {type(self).__name__} was pickled with treekit {version}, but this is treekit "
                f"{treekit.__version__}. It may fail or predict differently. Refit it, or transfer it between "
                "versions with tk.save and tk.load.",
                TreekitWarning,
                stacklevel=2,
            )
        super().__setstate__(state)
