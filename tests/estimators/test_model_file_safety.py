import json
import random
import sys
from importlib import metadata

import numpy as np
import pytest
from sklearn.base import clone

import treekit as tk
from tests.estimators.model_samples import (
    check_load_and_predict,
    corrupt_file,
    fit_sample_models,
    make_rows,
    make_rows_for_model,
)
from treekit.hooks import registry


@pytest.fixture(scope="module")
def samples():
    return fit_sample_models()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def test_models_and_their_files_round_trip_exactly(samples, path):
    for name, model in samples.items():
        tk.save(model, path)
        text = path.read_text()
        loaded = tk.load(path)
        X = make_rows_for_model(model)
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
        np.testing.assert_equal(loaded.predict_values(X), model.predict_values(X))
        np.testing.assert_equal(loaded.feature_importances_, model.feature_importances_)
        assert (str(loaded.tree_), repr(loaded.tree_.info)) == (str(model.tree_), repr(model.tree_.info))
        assert name in ("custom_criterion", "derived") or repr(loaded.get_params()) == repr(model.get_params())
        tk.save(loaded, path)
        assert path.read_text() == text


def test_every_built_in_strategy_round_trips(samples, path):
    for entry in registry.list_entries():
        if entry.built_in and entry.kind in registry.STRATEGY_KINDS:
            model = tk.TreeClassifier(**{entry.kind: entry.value()})
            model.tree_ = samples["custom_criterion"].tree_
            tk.save(model, path)
            assert repr(getattr(tk.load(path), entry.kind)) == repr(entry.value())


def test_a_derived_recipe_is_readable_but_cannot_be_refitted(samples, path):
    tk.save(samples["derived"], path)
    recipe = json.loads(path.read_text())["recipe"]
    assert (recipe["name"], recipe["parts"]["criterion"]) == ("mine", "Gini()")
    with pytest.raises(tk.ParameterError, match=r"mine.*set it again"):
        clone(tk.load(path)).fit(make_rows(), np.arange(60) % 2)


def test_a_strategy_imports_no_package_and_unknown_keys_are_ignored(samples, path, monkeypatch):
    package = registry._Package(metadata.EntryPoint("zen", "this", "treekit"), "zen", "1")
    packages = [*registry._list_packages(), package]
    monkeypatch.setattr(registry, "_list_packages", lambda: packages)
    tk.save(samples["id3"], path)
    data = json.loads(path.read_text())
    reference = data["parameters"]["criterion"] = {
        "registered": {"kind": "criterion", "name": "zen:calm", "fields": {}}
    }
    data["later"] = data["columns"][0]["later"] = data["tree"]["later"] = 1
    path.write_text(json.dumps(data))
    tk.save(tk.load(path), path)
    assert json.loads(path.read_text())["parameters"]["criterion"] == reference
    assert "this" not in sys.modules


def make_array_json(dtype, shape, items):
    return {"array": {"dtype": dtype, "shape": shape, "items": items}}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("[" * 200 + "]" * 200, "nested"),
        ('{"float": "inf", "float": "nan"}', "repeated"),
        ({"dict": [[1, 2], [1, 3]]}, "repeated"),
        ({"dict": [[k * sys.hash_info.modulus, 0] for k in range(999)]}, "same hash"),
        ({"decimal": "1e999999999"}, "exponent"),
        (make_array_json("U99999999", [1], [""]), "width"),
        (make_array_json("U999", [999], ["x" * 999] + [""] * 998), "width"),
        (make_array_json("U1", [1], ["long"]), "width"),
        (make_array_json("int64", [2**40, 0], []), "shape"),
        (make_array_json("datetime64[0s]", [1], [1]), "not a supported dtype"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values_beyond_the_resource_limits_are_rejected(samples, path, value, message):
    tk.save(samples["custom_criterion"], path)
    text = value if isinstance(value, str) else json.dumps(value)
    path.write_text(path.read_text().replace('"class_prior": null', f'"class_prior": {text}'))
    with pytest.raises(tk.ModelFileError, match=rf"model\.json.*{message}"):
        tk.load(path)


def test_gaps_and_overlaps_are_rejected(samples, path):
    tk.save(samples["cart"], path)
    gap, overlap = (json.loads(path.read_text()) for _ in range(2))
    first = gap["tree"]["surrogates"][0]
    first["kind"]["items"][0] = 0
    first["feature"]["items"][0] = -1
    gap["tree"]["surrogates"][1] = overlap["tree"]["surrogates"][0]
    sizes = overlap["tree"]["splits"]["n_points"]["items"]
    sizes[:2] = sizes[0] + sizes[1] + 1, -1
    for data, message in [(gap, "surrogate after a gap"), (overlap, "n_points")]:
        path.write_text(json.dumps(data))
        with pytest.raises(tk.ModelFileError, match=message):
            tk.load(path)


def test_corrupt_files_are_rejected_or_work(samples, path):
    rng = random.Random(0)
    loaded_count = 0
    for model in samples.values():
        tk.save(model, path)
        text = path.read_text()
        X = make_rows_for_model(model)
        for _ in range(40):
            path.write_text(corrupt_file(text, rng))
            loaded_count += check_load_and_predict(path, X)
    assert 20 < loaded_count < 300


def test_exceeding_the_file_size_limit_keeps_the_existing_file(samples, path):
    resource = pytest.importorskip("resource")
    tk.save(samples["custom_criterion"], path)
    original_content = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(tk.ModelFileError, match=r"model\.json.*too large"):
            tk.save(samples["cart"], path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [original_content]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and permissions")
def test_saving_preserves_symlinks_and_permissions(samples, path):
    path.touch(0o600)
    link = path.with_name("link.json")
    link.symlink_to(path)
    tk.save(samples["custom_criterion"], link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert str(tk.load(path).tree_) == str(samples["custom_criterion"].tree_)
