import ast
import os
import subprocess
import sys
import tomllib

import pytest

from treekit.cli import main


def run_new_plugin(directory):
    with pytest.raises(SystemExit) as ending:
        main(["new-plugin", str(directory)])
    return ending.value.code


def test_the_package_installs_is_listed_and_passes_its_tests(tmp_path):
    directory = tmp_path / "2nd Idea.v1"
    site = tmp_path / "site"
    assert run_new_plugin(directory) == 0

    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=directory, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run_python("-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, ".")
    listed = [line.split()[:3] for line in run_python("-m", "treekit", "plugins").splitlines()]
    assert ["criterion", "2nd_idea_v1", "2nd-Idea.v1"] in listed
    assert "2 passed" in run_python("-m", "pytest", "-q")


@pytest.mark.parametrize(
    ("directory", "module"),
    [
        ("My  Idea", "treekit_my_idea"),
        ("treekit-idea", "treekit_idea"),
        ("a.b--c_", "treekit_a_b_c"),
        ("3d", "treekit_3d"),
        ("class", "treekit_class"),
        ("json", "treekit_json"),
        ("numpy", "treekit_numpy"),
        ("Rényi's $x", "treekit_renyi_s_x"),
        ("treekit", "treekit_treekit"),
        ("plugins", "treekit_plugins_extra"),
        ("treekit-ml", "treekit_ml_extra"),
    ],
)
def test_any_directory_name_gives_valid_names(tmp_path, directory, module):
    root = tmp_path / directory
    assert run_new_plugin(root) == 0
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    assert project["name"] == module.replace("_", "-")
    assert "treekit-ml" in project["dependencies"]
    assert list(project["entry-points"]["treekit"].values()) == [module]
    for path in (f"src/{module}/__init__.py", f"tests/test_{module}.py"):
        assert ast.parse((root / path).read_text()).body


@pytest.mark.parametrize("directory", [".", "README.md", "README.md/idea", "---"])
def test_a_rejected_directory_is_unchanged(tmp_path, capsys, directory):
    (tmp_path / "README.md").write_text("mine")
    assert run_new_plugin(tmp_path / directory) == 1
    assert capsys.readouterr().err.startswith("Error: ")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("README.md", "mine")]


def test_the_current_directory_may_be_a_fresh_clone(tmp_path, monkeypatch):
    (tmp_path / "idea" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "idea")
    assert run_new_plugin(".") == 0
    assert (tmp_path / "idea/src/treekit_idea/__init__.py").is_file()
