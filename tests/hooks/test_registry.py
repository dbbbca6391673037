import sys

import pytest

import treekit as tk
from treekit.cli.plugins import plugins
from treekit.estimators import parameters
from treekit.hooks import registry


def make_plugin_source(names):
    return (
        "import treekit as tk\n"
        "gini_times = lambda k: tk.Impurity(lambda p: k * (1 - (p * p).sum(axis=0)))\n"
        f"def treekit_register(): return {names}\n"
    )


@pytest.fixture
def install(tmp_path, monkeypatch):
    modules = []

    def install(name, source, entry_point=None):
        modules.append(module := f"fake_{name}")
        (info := tmp_path / f"{module}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: fake-{name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[treekit]\n{entry_point or name} = {module}\n")
        (tmp_path / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        registry._list_packages.cache_clear()
        monkeypatch.setattr(parameters, "_cached_hooks", type(parameters._cached_hooks)())

    yield install
    registry._list_packages.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)


def fit_root_impurity(*recipe, **settings):
    return tk.TreeClassifier(*recipe, **settings).fit([[0], [1]] * 3, [0, 1] * 3).tree_.root.impurity


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "no_such_module"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "has no function treekit_register"),
        (make_plugin_source("1 / 0"), "ZeroDivisionError"),
        (make_plugin_source("['criterion']"), "must return"),
        (make_plugin_source("{'criterion': 3}"), "must return"),
        (make_plugin_source("{'criteria': {}}"), "the kinds are"),
        (make_plugin_source("{'criterion': {1: gini_times(1)}}"), "a name is text"),
        (make_plugin_source("{'criterion': {'good:custom': gini_times(1)}}"), "without a colon"),
        (make_plugin_source("{'criterion': {'custom': gini_times(1), 'other': 3}}"), "must be a strategy"),
        (make_plugin_source("{'recipe': {'custom': 'cart'}}"), "must be a Recipe"),
        (make_plugin_source("{'test': {'custom': int}}"), "CustomTest"),
    ],
)
def test_broken_package_is_reported_and_does_not_affect_others(install, capsys, source, reason):
    install("bad", source)
    install("good", make_plugin_source("{'criterion': {'custom': gini_times(2)}}"))
    assert (fit_root_impurity(), fit_root_impurity(criterion="custom")) == (0.5, 1)
    with pytest.raises(tk.ParameterError, match=f"bad failed to load.*{reason}"):
        fit_root_impurity(criterion="bad:custom")
    plugins()
    out, err = capsys.readouterr()
    assert "good" in out
    assert reason in err


def test_built_in_names_take_precedence_without_importing_other_packages(install):
    names = "{'criterion': {'gini': gini_times(2)}, 'recipe': {'default': tk.get_recipe('id3')}}"
    install("a", make_plugin_source(names), entry_point="treekit")
    assert (
        fit_root_impurity()
        == fit_root_impurity(criterion="gini", max_depth=2)
        == fit_root_impurity(criterion="treekit:gini")
        == 0.5
    )
    assert "fake_a" not in sys.modules
    assert fit_root_impurity(criterion="fake-a:gini") == 1


@pytest.mark.parametrize(("entry_point", "choices"), [(None, "'a:custom'"), ("same", "'fake-a:custom'")])
def test_name_conflict_affects_only_the_unqualified_name(install, entry_point, choices):
    install("a", make_plugin_source("{'criterion': {'custom': gini_times(2), 'unique': gini_times(6)}}"), entry_point)
    install("b", make_plugin_source("{'criterion': {'custom': gini_times(4)}}"), entry_point)
    prefix = "fake-" if entry_point else ""
    assert [fit_root_impurity(criterion=name) for name in (f"{prefix}a:custom", f"{prefix}b:custom", "unique")] == [
        1,
        2,
        3,
    ]
    with pytest.raises(tk.ParameterError, match=f"Several packages.*{choices}"):
        fit_root_impurity(criterion="custom")


def test_a_package_may_look_up_names_while_it_is_imported(install):
    install("a", make_plugin_source("{'recipe': {'first': tk.get_recipe('sklearn').derive(criterion=gini_times(2))}}"))
    install("b", make_plugin_source("{'recipe': {'second': BASE}}") + "BASE = tk.get_recipe('first')\n")
    __import__("fake_b")
    assert fit_root_impurity("second") == 1
    assert not registry.get_failures().keys() & {"a", "b"}


def test_error_names_a_missing_package():
    with pytest.raises(tk.ParameterError, match="needs the package absent, which is not installed"):
        fit_root_impurity(criterion="absent:custom")
