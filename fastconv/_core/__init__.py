"""What every family needs: arrays, dtypes, layouts, windows, argument checks and threads."""
