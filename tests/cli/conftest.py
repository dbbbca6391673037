import re

import pytest

from treekit.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return out, re.sub("treekit: compiling.*\n", "", err)

    return run
