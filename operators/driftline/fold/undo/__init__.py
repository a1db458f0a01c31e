"""The steps of an undo that need no I/O: finding labels, and folding the log without them."""
