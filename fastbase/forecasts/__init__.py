"""The ``Forecast`` value, the names of its columns, and frames of forecasts that users bring."""
