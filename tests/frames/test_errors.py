"""Errors and warnings from reading a frame keep their cause, remedy and arguments apart."""

import pickle

import pandas as pd
import pytest

import fastbase as fb
from fastbase.frames.time import time_types
from fastbase.runtime.errors import Argument, InputError

SALES = pd.DataFrame({"unique_id": "freq=2", "ds": ["2025-01", "2025-02", "2025-03", "2025-05"], "y": 1.0})


@pytest.mark.parametrize(
    ("options", "kind", "argument", "remedy"),
    [
        ({"gaps": "raise"}, fb.DataError, "gaps", "Add the rows, or pass gaps='missing' or gaps='zero'."),
        ({"freq": "W"}, fb.DataError, "freq", "They fit freq='MS'; pass that, or leave freq out."),
        ({"time_col": "month"}, fb.DataError, "time_col", "Name the right one with time_col=."),
        ({"date_format": "%d/%m/%Y"}, fb.DataError, "date_format", ""),
        ({"gaps": "none"}, ValueError, "gaps", ""),
        ({"season_length": 10**9}, ValueError, "season_length", ""),
        ({"season_length": "12"}, TypeError, "season_length", ""),
        ({"frequency": "MS"}, TypeError, "frequency", ""),
    ],
)
def test_fields_survive_pickling(options, kind, argument, remedy):
    with pytest.raises(kind) as caught:
        fb.Panel.from_frame(SALES, **options)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, InputError)
    assert (type(copy), copy.argument, copy.remedy) == (type(caught.value), argument, remedy)
    assert copy.message.parts == caught.value.message.parts
    assert str(copy) == str(caught.value) == f"{copy.cause} {remedy}".strip()


def test_a_warning_names_its_arguments_and_an_id_stays_prose():
    with pytest.warns(fb.DataWarning, match="'freq=2'") as caught:
        fb.Panel.from_frame(SALES)
    parts = pickle.loads(pickle.dumps(caught[0].message)).args[0].parts
    assert [part for part in parts if not isinstance(part, str)] == [
        Argument("gaps", "zero"),
        Argument("gaps", "raise"),
    ]


@pytest.mark.parametrize("value", ["soon", "01/02/2025", 3, 1.5, "2025-01-01T00:00Z", b"x"])
def test_times_from_an_argument_are_blamed_on_it(value):
    time_type = time_types.read(SALES["ds"].astype("M8[s]"))[0]
    with pytest.raises(fb.DataError) as caught:
        time_type.ticks(pd.Series([value], name=Argument("cutoffs"), dtype=object))
    assert caught.value.argument == "cutoffs"
