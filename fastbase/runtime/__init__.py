"""What every other folder uses: Numba, threads, errors and warnings, size limits and checks of arguments."""
