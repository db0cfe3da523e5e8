"""Single columns of any frame library: Arrow buffers, taking rows, ranking ids, reading numbers."""
