"""The model of a pipeline, for use from Python."""
