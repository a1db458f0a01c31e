"""Driftline as a user gets it: a wheel, installed away from the checkout."""

import sys
import sysconfig
import venv
from pathlib import Path

from tests.deploy.image import check, copy_context


def install_wheel(folder):
    """Return the `bin` folder of a new environment. It borrows the tests' dependencies."""
    project, home = folder / "project", folder / "environment"
    copy_context(project)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    check([*pip, "wheel", "--no-deps", "--wheel-dir", folder, project])
    venv.create(home, symlinks=True)
    [wheel] = folder.glob("*.whl")
    check([*pip, "--python", home / "bin" / "python", "install", "--no-deps", wheel])
    # Python reads no .pth file in a borrowed folder, so the editable install stays out of sight.
    borrowed = [path for path in sys.path if path.endswith("-packages")]
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    return home / "bin"
