"""The web console: a source of decisions, their index, and the pages on both."""
