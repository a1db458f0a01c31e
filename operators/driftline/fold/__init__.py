"""No I/O: log records, the model's state, drift, the budget, late labels and snapshots."""
