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


_SKETCH = """
#include <avr/io.h>
#include <avr/sleep.h>
#include <stdlib.h>
#include "model.h"
static const float rows[][MODEL_N_FEATURES] PROGMEM = {%s};
static void say(long number, char end) {
    char text[13], *next = ltoa(number, text, 10);
    do {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *next ? *next : end;
    } while (*next++);
}
int main(void) {
    float row[MODEL_N_FEATURES], proba[MODEL_N_CLASSES];
    size_t i;
    UCSR0B = _BV(TXEN0);
    for (i = 0; i < sizeof rows / sizeof row; i++) {
        memcpy_P(row, rows[i], sizeof row);
        model_predict_proba(row, proba);
        say(model_predict(row), ':');
        say((long)(*proba * 1e6f), '\\n');
    }
    sleep_mode(); /* which ends the simulation, as interrupts are off */
}
"""


def run_on_uno(rows, folder):
    """The classes and the first one's probabilities, from `folder`/model.h in a simulator."""
    listed = ",\n".join("{" + ", ".join(f"{cell:.9e}f" for cell in row) + "}" for row in rows)
    (folder / "sketch.c").write_text(_SKETCH % listed)
    subprocess.run([*TARGETS["AVR"], "-Os", "sketch.c", "-o", "sketch.elf"], cwd=folder, check=True)
    command = ["simavr", "-m", "atmega328p", "-f", "16000000", "sketch.elf"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    labels, shares = zip(*re.findall(r"(\d+):(-?\d+)", run.stdout + run.stderr), strict=True)
    return list(map(int, labels)), [int(share) / 1e6 for share in shares]
