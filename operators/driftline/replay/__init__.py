"""The loop over files, its evaluation and plot, and the demo stream."""
