"""What is known ahead, in a call.

``inputs.py`` reads the call's arguments, and ``regressors.py`` turns their columns into the regression's.
``coverage.py`` checks that the tables reach the periods to forecast. ``effects.py`` runs the regression at each cutoff.
"""
