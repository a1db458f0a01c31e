"""LSLDA and IIS: River estimators and the compiled solvers behind them."""
