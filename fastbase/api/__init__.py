"""One thin file per public call."""
