"""Runs the commands of a guide as printed, changing only addresses, names and the version."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


class Guide:
    """Goes through a page block by block, and lets the worker finish after each."""

    def __init__(self, page, name, broker, pipeline, folder, programs=None):
        """`programs` is the folder of the `driftline` to run, if it is not the tests' own."""
        self.programs = programs or Path(sys.executable).parent
        text = (DOCS / page).read_text().replace("127.0.0.1:9092", broker)
        text = text.replace(f"{name}-events", pipeline.input)
        text = re.sub(rf"(?<=[= ]){name}(?=\n|[-.]labels)", pipeline.name, text)
        self.blocks = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        self.pipeline, self.folder = pipeline, folder
        self.exports = ""
        self.inputs, self.worker = [], None

    def run_through(self, marker, replace=("", "")):
        """Run the blocks up to the first that holds `marker`, and return what that one printed."""
        while True:
            block = self.blocks.pop(0)
            printed = self._run(block.replace(*replace))
            for topic in self.inputs:
                self.pipeline.wait_drained(topic)
            if marker in block:
                return printed

    def _run(self, block):
        if block.startswith("driftline worker"):
            arguments = shlex.split(block)[2:]
            self.inputs = re.findall(r"--input (\S+)", block)
            self.worker = self.pipeline.start(*arguments, command=[self.programs / "driftline"])
            return ""
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}"
        result = subprocess.run(
            ["bash", "-ec", self.exports + block],
            cwd=self.folder,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, block + result.stderr
        self.exports += "".join(re.findall(r"^export .*\n", block, re.MULTILINE))
        return result.stdout
