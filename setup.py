"""Compiles the kernels while the package is built. All else is in pyproject.toml."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py


class BuildWithKernels(build_py):
    def run(self):
        super().run()
        folder = Path("operators" if self.editable_mode else self.build_lib).resolve()
        # pip names the build's own packages in PYTHONPATH.
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-B", "-m", "driftline.precompile"]
        env = {name: text for name, text in os.environ.items() if not name.startswith("DRIFTLINE_")}
        if subprocess.run(command, env=env | {"PYTHONPATH": path}).returncode:
            self.warn("The kernels could not be built, so each will be compiled on its first use.")


class WithMachineCode(Distribution):
    def has_ext_modules(self):
        """Tag the wheel with the Python and the platform that its kernels are for."""
        return True


setup(
    cmdclass={"build_py": BuildWithKernels},
    distclass=WithMachineCode,
    setup_requires=tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"],
)
