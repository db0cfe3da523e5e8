"""Add rows up over series and time. A *bucket* is a period of the result, and a *cell* is one key in one bucket."""
