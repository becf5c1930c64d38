"""Running the command line inside the test's process."""

import re

from typer.testing import CliRunner

from gapweave.cli.app import app


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], input=stdin, catch_exceptions=False)


def fill(path, output, *options):
    """Fill by straight lines, whose values a test can state, and return what was said."""
    result = run("fill", path, "-o", output, "--method", "linear", *options)
    assert result.exit_code == 0, result.stderr
    return result.stderr


def filled(content, *options):
    """The bytes that come out for the bytes that go in."""
    result = run("fill", "-", "--method", "linear", *options, stdin=content)
    assert result.exit_code == 0, result.stderr
    return result.stdout_bytes


def sides(example, encoding="utf-8"):
    """The input and the output of an example in which «old→new» marks the only text that may change."""
    return tuple(re.sub("«(.*?)→(.*?)»", side, example, flags=re.S).encode(encoding) for side in (r"\1", r"\2"))


def refusal(*arguments, stdin=None):
    """The one message of a command that must fail."""
    result = run(*arguments, stdin=stdin)
    assert (result.exit_code, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    return message
