"""Compile a header for each target, and measure it."""

import re
import shutil
import subprocess

TARGETS = {
    "x86-64": ["gcc"],
    "Cortex-M4": ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard"],
    "Cortex-M4, no FPU": ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb"],
    "AVR": ["avr-gcc", "-mmcu=atmega328p"],
}
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


def installed():
    return [name for name, command in TARGETS.items() if shutil.which(command[0])]


def callers(header, names="predict|predict_proba|decision_function|category"):
    """A C file with a function that calls each of the header's functions for one row."""
    lines = ['#include "model.h"']
    for kind, name, given in re.findall(rf"^   (\w+) model_({names})\((.*)\)$", header, re.M):
        passed = ", ".join(re.findall(r"(\w+)(?:,|$)", given))
        back = "" if kind == "void" else "return "
        lines.append(f"{kind} call_{name}({given}) {{ {back}model_{name}({passed}); }}")
    return "\n".join(lines) + "\n"


def compiled_bytes(header, target, folder, *names):
    """The code and tables at -Os, and the RAM they take. None if the header refuses the target."""
    (folder / "model.h").write_text(header)
    (folder / "calls.c").write_text(callers(header, *names))
    command = [*TARGETS[target], *STRICT, "-Os", "-c", "calls.c"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if target == "AVR" and re.search("needs_64_bit_double|too large for an AVR", built.stderr):
        return None
    assert built.returncode == 0, built.stderr
    size = TARGETS[target][0].replace("gcc", "size")
    listed = subprocess.check_output([size, "calls.o"], cwd=folder, text=True)
    code, data, zeros = map(int, listed.splitlines()[1].split()[:3])
    return code + data, data + zeros
