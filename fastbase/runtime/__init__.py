"""What every other folder stands on: Numba, threads, errors, limits and checks of arguments."""
