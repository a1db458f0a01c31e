"""The labelling loop: error with few labels, the honesty of estimates, and campaigns."""
