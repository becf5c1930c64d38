import errno
import gzip
import os
import stat

import pytest
from command_line import fill, refusal, run

from gapweave.io import delimited, inputs

HOLED, WHOLE = b"a,b\n1,1\n,7\n3,2\n", b"a,b\n1,1\n2,7\n3,2\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "in.csv").write_bytes(HOLED)
    return tmp_path / "in.csv"


def test_gzip_in_and_out(path):
    path.write_bytes(gzip.compress(HOLED))
    fill(path, output := path.with_name("out.csv.gz"))
    assert gzip.decompress(output.read_bytes()) == WHOLE
    assert "truncated" in refusal("fill", "-", stdin=gzip.compress(HOLED)[:-5])


def test_the_input_is_not_overwritten_under_any_name(path):
    (link := path.with_name("link.csv")).symlink_to(path)
    for output in path, link, path.parent:
        assert "never overwritten" in refusal("fill", path, "-o", output)
    assert path.read_bytes() == HOLED


def test_paths_that_cannot_be_used(path):
    assert "Cannot read" in refusal("fill", path.with_name("absent.csv"))
    assert "Cannot read" in refusal("gaps", path.parent)
    assert "Cannot write" in refusal("fill", path, "-o", path.parent / "absent" / "out.csv")
    assert "Cannot write .json" in refusal("fill", path, "-o", path.with_suffix(".json"))


@pytest.mark.parametrize(
    ("accident", "status", "message"),
    [(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 1, "No space left"), (KeyboardInterrupt(), 130, "Interrupted")],
)
def test_an_accident_while_writing_leaves_the_old_output(path, monkeypatch, accident, status, message):
    def write(self, completion, stream):
        stream.write(b"a,b")
        raise accident

    monkeypatch.setattr(delimited.DelimitedFile, "write", write)
    (output := path.with_name("out.csv")).write_text("old")
    result = run("fill", path, "-o", output, "--method", "linear")
    assert (result.exit_code, result.stderr.count("\n"), output.read_text()) == (status, 1, "old")
    assert message in result.stderr
    assert sorted(path.parent.iterdir()) == [path, output]


def test_a_replaced_output_keeps_its_permissions(path):
    (output := path.with_name("out.csv")).touch(0o600)
    fill(path, output)
    assert (output.read_bytes(), stat.S_IMODE(output.stat().st_mode)) == (WHOLE, 0o600)


def test_the_size_limit_holds_after_unzipping(monkeypatch):
    monkeypatch.setattr(inputs, "MOST_BYTES", 1000)
    assert "more than" in refusal("fill", "-", stdin=gzip.compress(HOLED * 100))
