"""From forecasts, made here or brought by the user, to tables of scores.

An ``Evaluation`` says what to score. On each partition a ``Scorer`` takes rows from a ``Source``, chunk by
chunk, and keeps only ``ScoreSums``. Those merge into a ``ScoreTable``.
"""
