"""For tests of what a source reads as, or asks."""

import io
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from icf_gym import InputError, load_ratings
from icf_gym.cli import main
from icf_gym.cli.options import option_name, option_text


def bare(rows):
    return pd.DataFrame(np.array(rows, object)).infer_objects()


def rows_of(ratings):
    return [tuple(row) for row in ratings.to_frame().to_numpy().tolist()]


def save(frame, path):
    frame.to_csv(path, index=False, header=not isinstance(frame.columns, pd.RangeIndex))
    return path


def command(*words):
    """All that the command prints, run in this process."""
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with (
        mock.patch.multiple(sys, argv=["icf-gym", *map(str, words)], path=list(sys.path)),
        redirect_stdout(printed),
        redirect_stderr(printed),
        pytest.raises(SystemExit),
    ):
        main()
    printed.seek(0)
    return printed.read()


def commands_in(printed):
    return [shlex.split(line)[1:] for line in printed.splitlines() if line.startswith("  icf-gym ")]


def outcome(source, options):
    try:
        return load_ratings(source, **options)
    except InputError as error:
        return error


def refusal(source, **options):
    """The error, once each of its remedies has been followed: in Python, and for a file as a command too.

    A remedy for another kind of data than this may meet another error, but never the same one.
    """
    error = outcome(source, options)
    assert isinstance(error, InputError)
    results = [outcome(source, options | remedy.keywords) for remedy in error.remedies]
    assert error.cause not in [result.cause for result in results if isinstance(result, InputError)]
    if error.remedies and isinstance(source, str | Path):
        given = [word for name, value in options.items() for word in (option_name(name), option_text(value))]
        offered = commands_in(command("data", "describe", source, *given))
        for words, result in zip(offered, results, strict=True):
            _check_same(words, result)
    return error


def _check_same(words, result):
    with mock.patch("icf_gym.data.load.load_ratings", wraps=load_ratings) as loading:
        printed = command(*words)
    if isinstance(result, InputError):
        assert result.cause in printed
    else:
        assert "Error" not in printed
        assert load_ratings(*loading.call_args.args, **loading.call_args.kwargs) == result


def question(source, **options):
    return str(refusal(source, **options))
