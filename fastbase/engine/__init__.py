"""Origins, chunks and threads: forecast, then score. Nothing here knows of frames or dates."""
