"""One regression for all that is known ahead: events, numbers such as prices, and the calendar.

It is a quasi-Poisson regression (Wedderburn, 1974) in which a local reference takes the place of the intercept:

    y[t] ≈ reference[t] × factor[t]
    factor[t] = Π (1 + b × exposure[t]) over events × Π exp(b × value[t]) over numbers
    reference[t] = Σ y / Σ factor, over the neighbours of t

The neighbours of a day are the same weekday in the weeks before and after it. Whatever a regressor shares with its
neighbours, such as a trend or a season, goes into the reference, and so is never mistaken for its effect.

A *regressor* has one coefficient b in each series. A *term* is one regressor in one series. The steps are:

1. ``histories.py`` brings every series to a mean of 1, and says which periods are neighbours.
2. ``events.py`` and ``numbers.py`` list each series' ``terms.py``.
3. ``newton.py`` estimates one term while the others stay as they are.
4. ``shrinkage.py`` does so for each term in turn, and shrinks it toward the panel's coefficient.
   ``pooling.py`` finds that one first, from a sample of series.
5. ``removal.py`` divides the history by its factors, and works out those of the periods to forecast.

``design.py`` runs these steps for the engine.
"""
