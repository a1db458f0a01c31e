from driftline.rows import Floats, Rows

FIT: int
RARE_FIT: int
VOTE: int
RARE_VOTE: int
LOUD_VOTE: int
PRIOR: int
UNSEEN: int
LENGTH: int
ONE: int
N_INPUTS: int

def of_rows(table: Floats, constant: Floats, unit: float, rows: Rows) -> Floats: ...
def of_entries(table: Floats, constant: Floats, unit: float, rows: Rows) -> Floats: ...
