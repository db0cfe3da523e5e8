"""Read a time column, find its calendar, and convert between times and periods.

Four terms recur:

- A *tick* is a time as a 64-bit integer, in the column's own unit: microseconds since 1970, say.
- A time's *position* is the day, month or business day that it falls in, as a running count.
- Its *anchor* is where it lies within that: the time of day and, for months, the day of the month.
- A *pair* is the times of two consecutive rows of one series. A calendar is inferred from the pairs.
"""
