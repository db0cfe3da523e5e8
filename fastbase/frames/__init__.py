"""From a user's frame to a ``Panel`` and back: columns, ids, time, predictions and totals. It knows no model."""
