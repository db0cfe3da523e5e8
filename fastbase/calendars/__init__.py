"""Time types, steps and text dates, and the inference of a calendar from them."""
