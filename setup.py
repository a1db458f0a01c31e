"""Compiles the kernels: every .pyx file is an extension module. All else is in pyproject.toml."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

SOURCE = Path("operators")
DIRECTIVES = {
    "language_level": 3,
    "infer_types": True,
    "cdivision": True,  # `/` and `%` are C's, and dividing by zero raises nothing.
    "auto_pickle": False,
    "binding": False,
}
# A fused multiply-add rounds differently, which would let replicas on different CPUs drift apart.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
NO_COMPILER = (
    "Driftline needs a C compiler and Python's headers. Run `apt install gcc libc6-dev "
    "python3-dev`, `dnf install gcc python3-devel` or, on macOS, `xcode-select --install`."
)


class BuildKernels(build_ext):
    def build_extensions(self):
        self.require_compiler()
        self.parallel = os.cpu_count()
        translated = cythonize(
            self.extensions,
            nthreads=self.parallel,
            build_dir=self.build_temp,
            include_path=[str(SOURCE)],
            compiler_directives=DIRECTIVES,
        )
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources = in_c.sources
        super().build_extensions()

    def require_compiler(self):
        with TemporaryDirectory() as folder:
            (probe := Path(folder, "probe.c")).write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (CCompilerError, ExecError, PlatformError):
                raise SystemExit(NO_COMPILER) from None


def extension(path):
    name = ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    headers = [header.as_posix() for header in SOURCE.rglob("*.pxd")]
    return Extension(name, [path.as_posix()], depends=headers, extra_compile_args=FLAGS)


if __name__ == "__main__":
    kernels = [extension(path) for path in sorted(SOURCE.rglob("*.pyx"))]
    setup(cmdclass={"build_ext": BuildKernels}, ext_modules=kernels)
