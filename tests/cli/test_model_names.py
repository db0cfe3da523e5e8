from argparse import ArgumentTypeError

import pytest

import fastbase as fb
from fastbase.cli.model_names import exported, models


def test_every_exported_model_has_its_name():
    kinds = [getattr(fb, name) for name in fb.__all__]
    kinds = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, fb.Model)]
    kinds = [kind for kind in kinds if kind not in (fb.Model, fb.External)]  # No function can be typed as text.
    assert list(exported().values()) == sorted(kinds, key=lambda kind: kind.__name__)
    plain = {name: kind for name, kind in exported().items() if name not in ("Adjusted", "Combine")}
    assert models(",".join(plain)) == [kind() for kind in plain.values()]


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("seasonal_naive(7)", fb.SeasonalNaive(7)),
        (" fb.Naive() ", fb.Naive()),
        ("SeasonalAverage(None, window_size=2)", fb.SeasonalAverage(None, 2)),
        ("SES(0.5, alias='my ses')", fb.SES(0.5, alias="my ses")),
        ("Adjusted(ses, 24)", fb.Adjusted(fb.SES(), 24)),
        (
            "Adjusted(Combine([SES, Holt, Holt(damped=True, alias=Damped)], median))",
            fb.Adjusted(fb.Combine([fb.SES(), fb.Holt(), fb.Holt(damped=True, alias="Damped")], "median")),
        ),
        ("Croston(sba)", fb.Croston("sba")),
        ("Auto([Naive, WindowAverage(3)])", fb.Auto([fb.Naive(), fb.WindowAverage(3)])),
    ],
)
def test_spellings(text, model):
    assert models(text) == [model]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Niave", "Did you mean Naive?"),
        ("Model", "There is no model 'Model'"),
        ("print(1)", "There is no model 'print'"),
        ("SeasonalNaive(int('7'))", "There is no model 'int'"),
        ("SeasonalNaive(3 + 4)", "not a number"),
        ("SeasonalNaive(0)", "season_length must be at least 1"),
        ("SeasonalNaive(m=7)", "does not fit SeasonalNaive(season_length)"),
        ("SeasonalNaive(7", "is not a model"),
        ("", "is not a model"),
    ],
)
def test_anything_else_is_refused_without_running(text, cause):
    with pytest.raises(ArgumentTypeError) as caught:
        models(text)
    assert cause in str(caught.value)
