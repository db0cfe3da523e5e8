"""From a frame to a ``Panel`` and back: ids, calendar and checks."""
