"""Every call reads, schedules origins, learns from the panel, predicts chunk by chunk, and writes or scores."""
