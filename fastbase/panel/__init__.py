"""From a frame to a ``Panel``: ids, grouping and gaps. Nothing here knows of a model."""
