import pytest

from chary.io.writing import write_sheet


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def rows():
        yield 1
        raise RuntimeError

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(RuntimeError):
        write_sheet(tmp_path / "out.csv", {"a": rows()})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_sheet(tmp_path / "out.csv", {"=a": ["=1+1", "@x", "-2+3", -2.5, "-2", "007"]})
    assert (tmp_path / "out.csv").read_text().split() == ["'=a", "'=1+1", "'@x", "'-2+3", "-2.5", "-2", "007"]
