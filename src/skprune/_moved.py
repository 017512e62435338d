"""Let plain `pickle` find the classes that release 0.1.0 kept in other modules.

The finder comes last, so Python asks it only about a module that does not exist.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "skprune._lazy": "skprune.data.lazy",
    "skprune._measures": "skprune.reporting.measures",
    "skprune._paths": "skprune.data.paths",
    "skprune._seen": "skprune.data.seen",
    "skprune.front": "skprune.data.front",
    "skprune.pool": "skprune.data.pool",
    "skprune.report": "skprune.reporting.report",
    "skprune.target": "skprune.data.target",
}
_ONLY_IN_RESULTS = "skprune._subsets", "skprune._compress.sizes"


class MovedModules:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name in _ONLY_IN_RESULTS:
            raise ModuleNotFoundError(
                "This result was pickled by skprune 0.1.0. Open its file with "
                "skprune.load(path, trust=True).",
                name=name,
            )
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])


sys.meta_path.append(MovedModules())
