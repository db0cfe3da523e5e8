"""What is known ahead, from the user's tables to the periods of a panel.

``tables.py`` reads a table's ids and times, and ``periods.py`` says in which periods those times fall.
``events.py``, with ``labels.py``, and ``covariates.py`` read the other columns. ``calendar.py`` makes the same kinds of
column from the dates alone.
"""
