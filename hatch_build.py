"""Building the package compiles its kernels. If that fails, the package is still built, and compiles on first use."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHIPPED = f"fastbase/runtime/jit/shipped/{sys.implementation.cache_tag}"


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        # Kept among the sources if possible, for Python started in the clone and for the next build.
        self.scratch = tempfile.TemporaryDirectory()
        folder = Path(self.root if os.access(self.root, os.W_OK) else self.scratch.name, SHIPPED)
        path = os.pathsep.join([self.root, *filter(None, [os.environ.get("PYTHONPATH")])])
        command = [sys.executable, "-m", "fastbase.runtime.jit.build", folder]
        if version == "editable":
            # Such an install stays on the machine that made it, and one kind of CPU takes half the time.
            command.append("--this-machine")
        if subprocess.run(command, cwd=self.root, env=os.environ | {"PYTHONPATH": path}).returncode:
            self.app.display_warning("The kernels could not be compiled now, so each will be on first use.")
        elif version != "editable":
            build_data["force_include"] |= {
                str(file): f"{SHIPPED}/{file.parent.name}/{file.name}" for file in folder.glob("*/*.o")
            }
            build_data |= {"pure_python": False, "infer_tag": True}

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()
