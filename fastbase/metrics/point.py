"""Metrics of point forecasts."""

import math

from .base import Metric, term


@term
def error(y: float, forecast: float, _: float, __: float) -> float:
    return forecast - y


@term
def absolute_error(y: float, forecast: float, _: float, __: float) -> float:
    return abs(forecast - y)


@term
def squared_error(y: float, forecast: float, _: float, __: float) -> float:
    return (forecast - y) * (forecast - y)


@term
def percentage_error(y: float, forecast: float, _: float, __: float) -> float:
    return 100 * abs(forecast - y) / (abs(y) if y else math.nan)


@term
def symmetric_percentage_error(y: float, forecast: float, _: float, __: float) -> float:
    size = abs(y) + abs(forecast)
    return 200 * abs(forecast - y) / (size if size else 1.0)


@term
def percent_of_actual(y: float, forecast: float, _: float, __: float) -> float:
    return abs(y) / 100 if forecast == forecast else math.nan


METRICS = [
    Metric("mae", absolute_error),
    Metric("mse", squared_error),
    Metric("rmse", squared_error, root=True),
    Metric("bias", error, target=lambda level: 0.0),
    Metric("mape", percentage_error, skips=True),
    Metric("smape", symmetric_percentage_error),
    Metric("wape", absolute_error, over=percent_of_actual),
    Metric("mase", absolute_error, power=1, skips=True),
    Metric("rmsse", squared_error, power=2, root=True, skips=True),
]
