import copy
import inspect
import pickle
import subprocess
import sys

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import treekit as tk
from tests import naive
from tests.grow.samples import assert_same_tree, generate_data, make_full_tree, make_plugin

C, R = "classification", "regression"


def fit_tree(task, **params):
    return make_full_tree(task, **params).fit(*generate_data(1, task, "integer", missing_rate=0)).tree_


@pytest.mark.parametrize(
    ("task", "custom", "built_in"),
    [
        (C, {"criterion": naive.gini}, {}),
        (R, {"criterion": lambda weight, mean, variance: variance}, {}),
        (
            R,
            {"criterion": lambda weight, mean, variance: (variance + mean**2) - mean**2, "max_depth": 2},
            {"max_depth": 2},
        ),
        (C, {"plugins": [tk.StopWhen(lambda nodes: nodes.depth >= 2)]}, {"max_depth": 2}),
        (R, {"pruning": lambda tree: tree.depth >= 2}, {"max_depth": 2}),
        (R, {"pruning": lambda tree: tree.collapse(tree.depth >= 2)}, {"max_depth": 2}),
        (C, {"splitter": lambda x: np.unique(x)[:-1] / 2 + np.unique(x)[1:] / 2}, {}),
    ],
)
def test_custom_function_grows_the_same_tree_as_the_built_in_plugin(task, custom, built_in):
    assert_same_tree(fit_tree(task, **custom), fit_tree(task, **built_in))


def test_leaf_rules():
    y = generate_data(1, R)[1]
    assert fit_tree(R, leaves=lambda y, w: np.median(y)).prediction[0] == np.median(y)
    tree = fit_tree(R, leaves=lambda y, w: {"max": y.max()})
    assert tree.outputs["max"][0] == y.max()
    assert_allclose(tree.prediction, tree.value)
    assert fit_tree(C, leaves=lambda y, w: y.max()).outputs["proba"][0].tolist() == [0, 0, 1]


@pytest.mark.parametrize("task", [C, R])
@pytest.mark.parametrize("role", ["criterion", "splitter", "leaves", "pruning", "plugins"])
@pytest.mark.parametrize("result", [None, "text", np.nan, np.zeros((2, 2, 2)), KeyError(), (x for x in ())])
def test_error_names_the_failing_function(task, role, result):
    def failing(*_):
        if isinstance(result, Exception):
            raise result
        return result

    with pytest.raises(tk.PluginError, match=r"\(failing\)\.treekit_"):
        fit_tree(task, **{role: [tk.StopWhen(failing)] if role == "plugins" else failing})


@attrs.frozen
class DepthPredicate:
    depth: int = 1

    def __call__(self, nodes):
        return nodes.depth >= self.depth


class PlainDepthLimit:
    def __init__(self, depth=1):
        self.depth = depth

    def treekit_stop_growing(self, nodes):
        return nodes.depth >= self.depth


@attrs.frozen
class CriterionWithDepthLimit(tk.AdditiveCriterion):
    depth: int = 1

    @property
    def brings(self):
        return {"limit": PlainDepthLimit(self.depth)}

    def total_loss(self, sums):
        return sums.sum(axis=0) * naive.gini(sums / sums.sum(axis=0))


@pytest.mark.parametrize(
    ("params", "key"),
    [
        ({"plugins": [tk.StopWhen(DepthPredicate())]}, "plugins__0__depth"),
        ({"plugins": [PlainDepthLimit()]}, "plugins__0__depth"),
        ({"pruning": DepthPredicate()}, "pruning__depth"),
        ({"criterion": CriterionWithDepthLimit()}, "limit__depth"),
        ({"recipe": tk.get_recipe("sklearn").derive(criterion=CriterionWithDepthLimit())}, "criterion__depth"),
    ],
)
def test_plugin_fields_survive_clone_pickle_and_copy(params, key):
    model = make_full_tree(C).set_params(**params)
    assert model.get_params()[key] == 1
    model = copy.copy(copy.deepcopy(pickle.loads(pickle.dumps(clone(model.set_params(**{key: 2}))))))
    assert model.get_params()[key] == model.fit(*generate_data(0)).get_depth() == 2


def test_plain_class_that_does_not_store_an_argument_is_rejected():
    class Lossy(PlainDepthLimit):
        def __init__(self, depth=1, other=0):
            self.depth = depth
            self.hidden = other

    with pytest.raises(tk.ParameterError, match="Lossy would lose"):
        make_full_tree(C, plugins=[Lossy(1, 5)]).set_params(plugins__0__depth=2).fit(*generate_data(0))


def test_annotations_may_use_undefined_names():
    class Annotated:
        def __init__(self, depth: Depth = 1):  # noqa: F821
            self.depth = depth

        def treekit_stop_growing(self, nodes: Nodes) -> Mask:  # noqa: F821
            return nodes.depth >= self.depth

    model = make_full_tree(C, plugins=[Annotated()]).set_params(plugins__0__depth=2)
    assert clone(model).fit(*generate_data(0)).get_depth() == 2


@pytest.mark.parametrize("name", [name for name in tk.__all__ if inspect.isfunction(getattr(tk, name))])
def test_public_function_has_a_signature(name):
    assert isinstance(inspect.signature(getattr(tk, name)), inspect.Signature)


def test_refit_uses_a_modified_class():
    @attrs.frozen
    class Edited:
        def treekit_stop_growing(self, nodes):
            return nodes.depth >= 1

    model = make_full_tree(C, plugins=[Edited()]).fit(*generate_data(0))
    Edited.treekit_stop_growing = lambda self, nodes: nodes.depth >= 2
    assert model.fit(*generate_data(0)).get_depth() == 2


SCRIPT = """
import attrs, pickle, treekit as tk
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

@attrs.frozen
class DepthLimit:
    depth: int = 1
    def treekit_stop_growing(self, nodes):
        return nodes.depth >= self.depth

tree = tk.TreeClassifier("sklearn", criterion=lambda p: 1 - (p * p).sum(axis=0), plugins=[DepthLimit()])
search = GridSearchCV(Pipeline([("tree", tree)]), {"tree__plugins__0__depth": [1, 2]}, n_jobs=2, cv=2)
search.fit([[i % 3] for i in range(30)], [i % 3 for i in range(30)])
open("model", "wb").write(pickle.dumps(search))
"""


def test_plugins_defined_in_a_script_can_be_pickled_across_processes(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
    search = pickle.loads((tmp_path / "model").read_bytes())
    assert clone(search.best_estimator_).fit([[0], [1], [2]], [0, 1, 2])[0].get_depth() == 2


@pytest.mark.parametrize(
    "hooks",
    [
        {"stop_growing": lambda self, nodes: nodes.open.fill(0)},
        {"stop_growing": lambda self, nodes: nodes.y.fill(0)},
        {"stop_growing": lambda self, nodes: nodes.loss.fill(0)},
        {"prepare_table": lambda self, table: table.X.fill(0)},
        {"prepare_table": lambda self, table: table.y.fill(0)},
        {"begin_fit": lambda self, fit: fit.table.weight.fill(0)},
        {"propose_splits": lambda self, search: search.wanted.fill(0)},
        {"allow_splits": lambda self, candidates: candidates.n_rows.fill(0)},
        {"score_splits": lambda self, candidates: candidates.sums.fill(0)},
        {"adjust_scores": lambda self, scores: scores.fill(0)},
        {"choose_split": lambda self, best: best.score.fill(0)},
        {"finish_split": lambda self, splits: splits.feature.fill(0)},
        {"reject_split": lambda self, division: division.children.open.fill(0)},
        {"observe": lambda self, division: division.splits.feature.fill(0)},
        {"prune": lambda self, tree: tree.weight.fill(0)},
        {"propose_splits": lambda self: [0.5]},
        {"propose_splits": lambda self: (yield)},
        {"begin_fit": lambda self: (yield)},
        {"observe": lambda self: (yield)},
        {"stop_growing": lambda self, node=None: None},
        {"node_loss": lambda self, nodes: nodes.weight * np.nan},
        {"score_splits": lambda self, candidates: candidates.index * np.nan},
        {"adjust_scores": lambda self, scores: scores * np.nan},
        {"row_statistics": lambda self, nodes: tk.Statistics(nodes.weights * np.nan)},
        {"leaf_values": lambda self, nodes: {"prediction": nodes.value * np.nan}},
    ],
    ids=lambda hooks: next(iter(hooks)),
)
def test_write_generator_or_nan_error_names_plugin_and_hook(hooks):
    with pytest.raises(tk.PluginError, match=rf"^Probe\.treekit_{next(iter(hooks))} "):
        fit_tree(R, plugins=[make_plugin(**hooks)])


@pytest.mark.parametrize(
    ("role", "hook"),
    [("criterion", "score_splits"), ("choice", "choose_split"), ("leaves", "leaf_values"), ("loss", "node_loss")],
)
def test_none_from_every_implementation_is_an_error(role, hook):
    plugins = {"criterion": tk.SplitScore(lambda b: b[0, 0]), role: make_plugin(**{hook: lambda self: None})}
    with pytest.raises(tk.PluginError, match=rf"Probe\.treekit_{hook} returned None"):
        tk.TreeClassifier(tk.get_recipe("sklearn").derive(**plugins)).fit(*generate_data(0))


@pytest.mark.parametrize("base", [object, PlainDepthLimit])
@pytest.mark.parametrize("name", ["prune", "tk_prune", "trekit_prune"])
def test_a_hook_without_its_prefix_is_an_error(base, name):
    with pytest.raises(tk.PluginError, match=rf"Probe\.{name} .* treekit_prune"):
        fit_tree(C, plugins=[type("Probe", (base,), {name: lambda self: None})()])
