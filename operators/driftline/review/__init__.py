"""The labelling loop: which events to ask a label for, and the queue that holds them."""
