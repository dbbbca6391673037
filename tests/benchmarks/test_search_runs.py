"""The search benchmark still runs. Its times are never judged here."""

from tests.benchmarks import search


def test_search_prints_a_line_per_table(capsys):
    search.main(["--rows", "100", "--depths", "1", "--rounds", "1"])
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("generated")
    assert line.endswith("x")
