"""Running models: from which origins, in which chunks, and with what they pool over the panel."""
