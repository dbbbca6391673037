import numpy as np
import pytest

import treekit as tk


class Gini(tk.AdditiveCriterion):
    concave = True
    pooling = 1.0

    def total_loss(self, sums):
        return sums.sum(axis=0) - (sums**2).sum(axis=0) / sums.sum(axis=0)


def test_subclass_inherits_a_tag_unless_it_overrides_the_formula():
    class Renamed(Gini):
        def describe(self):
            return "Gini"

    class Squared(Gini):
        def total_loss(self, sums):
            return super().total_loss(sums) ** 2

    assert [tk.get_tags(kind()).concave for kind in (Gini, Renamed, Squared)] == [True, True, False]


@pytest.mark.parametrize(
    ("name", "tag"), [("concav", "concave"), ("is_concave", "concave"), ("threadsafe", "thread_safe")]
)
def test_misspelt_tag_is_reported(name, tag):
    criterion = type("Misspelt", (Gini,), {name: True})()
    with pytest.warns(tk.TreekitWarning, match=f"Misspelt.*{name} has no effect; did you mean {tag}"):
        tk.TreeClassifier("sklearn", criterion=criterion).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [
        ("gini", "thresholds: compiled scan"),
        (Gini(), "thresholds: filtered candidates, because Gini has no compiled form"),
        (tk.Impurity(lambda p: 1 - p.max(axis=0)), "and it is not declared concave"),
    ],
)
def test_description_names_the_search_path(criterion, expected):
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = tk.TreeClassifier("sklearn", criterion=criterion).fit(X, X[:, 0] > X[:, 1])
    text = dict(tk.describe(model).facts())["Split search"]
    assert text.startswith("presorted index for 2 features; ")
    assert expected in text


def test_only_a_criterion_without_hooks_decides_node_by_node_automatically():
    class WithHook(Gini):
        @tk.hookimpl(specname="treekit_stop_growing")
        def stop_wide_batches(self, nodes):
            return np.full(len(nodes), len(nodes) > 4)

    class Declined(Gini):
        node_by_node = False

    class Derived(Declined):
        pass

    tags = [tk.get_tags(kind()).node_by_node for kind in (Gini, WithHook, Declined, Derived)]
    assert tags == [True, False, False, False]
