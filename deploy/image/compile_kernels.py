"""Fill numba's cache with the kernels that a worker of either model compiles at its start."""

from driftline.fold.settings import Overrides, Settings
from driftline.worker.startup import compile_kernels

for model in ("lslda", "iis"):
    compile_kernels(Overrides(model=model).applied_to(Settings()))
