"""Run Weka's J48, from Debian's `weka` or the file that WEKA_JAR names. It needs a JDK."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
AVAILABLE = JAR.exists() and shutil.which("javac") is not None


def run_j48(problems, fits=1):
    """For each frame and class indices: seconds a fit on the first half, nodes, and the votes."""
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.arff") for index in range(len(problems))]
        for file, (X, y) in zip(files, problems, strict=True):
            file.write_text(_arff(X.assign(label=y).astype({"label": "category"})))
        source = Path(__file__).with_name("J48Runner.java")
        command = ["java", "-cp", JAR, source, str(fits), *files]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = (np.array(line.split(), int) for line in lines.splitlines())
    return [(own[0] / 1e9, own[1], own[2:]) for own in found]


def _arff(table):
    lines, table = ["@relation table"], table.copy()
    for place, (name, cells) in enumerate(table.items()):
        kind = "numeric"
        if cells.dtype == "category":
            kind = "{" + ",".join(map(str, range(len(cells.cat.categories)))) + "}"
            table[name] = cells.cat.codes.astype("Int64").where(cells.notna())
        lines.append(f"@attribute a{place} {kind}")
    return "\n".join([*lines, "@data", table.to_csv(header=False, index=False, na_rep="?")])
