"""Pictures: the page of a comparison, in plain SVG, and plots, in Matplotlib."""
