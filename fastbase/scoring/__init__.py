"""From rows of forecasts, made here or brought by the user, to tables of scores."""
