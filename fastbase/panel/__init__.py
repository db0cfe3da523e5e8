"""From a frame to a ``Panel``: ids, grouping and gaps. Nothing here depends on a model."""
