"""From point forecasts to quantiles, one file per method."""
