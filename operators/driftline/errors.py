"""Failures that a user can act on. Each message names the cause and the remedy."""


class DriftlineError(Exception):
    """A command cannot go on. It is shown without a traceback and exits with status 1."""


class SettingsError(DriftlineError):
    """The options are wrong or disagree with the pipeline. It exits with status 2."""
