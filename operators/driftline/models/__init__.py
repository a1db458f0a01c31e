"""The blend, LSLDA and IIS as River estimators."""
