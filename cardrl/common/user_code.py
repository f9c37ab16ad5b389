"""Users' classes and functions, named as `"file.py:name"` or `"module:name"`."""

import importlib
import inspect
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from cardrl.common.checks import brief
from cardrl.common.files import as_path
from cardrl.errors import CardrlError

_ADDRESS = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>[^\W\d]\w*)")
_handed_over: dict[str, Any] = {}
_running: list[Path] = []


def is_address(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None


def absolute(address: object, folder: Path = Path()) -> str:
    """The same address from any working folder. A file is looked for in `folder` first."""
    if not isinstance(address, str) or not (parts := _ADDRESS.fullmatch(address)):
        raise CardrlError(f'expected "file.py:Name" or "module:Name", not {brief(address)}')
    if not parts["module"].endswith(".py"):
        return address
    file = as_path(parts["module"])
    found = folder / file if os.path.isfile(folder / file) else file  # noqa: PTH113 (never raises)
    return f"{found.absolute()}:{parts['name']}"


def address_of(code: Any) -> str:
    """Where other processes find a class or function. In this one, `load` gives it back."""
    module = inspect.getmodule(code)
    name = getattr(code, "__name__", "")
    if not callable(code) or not name.isidentifier():
        raise CardrlError(f"expected a class or a named function, not {brief(code)}")
    file = getattr(module, "__file__", None)
    where = Path(file).absolute() if file and not getattr(module, "__package__", "") else None
    address = f"{where or code.__module__}:{name}"
    _handed_over[address] = code
    return address


def load(address: str) -> Any:
    """Run the code at `address`, and return what it names."""
    if address in _handed_over:
        return _handed_over[address]
    module, _, name = address.rpartition(":")
    try:
        loaded = _run_file(as_path(module)) if module.endswith(".py") else _import_near(module)
        return getattr(loaded, name)
    except Exception as error:
        raise CardrlError(f"cannot load {address}: {type(error).__name__}: {error}") from error


def file_of(address: str) -> Path | None:
    """The file that loaded code came from. A notebook has none, and a package is not one file."""
    module = address.rpartition(":")[0]
    if not module.endswith(".py"):
        loaded = sys.modules.get(module)
        module = "" if getattr(loaded, "__package__", "") else getattr(loaded, "__file__", "")
    return Path(module).absolute() if module and Path(module).is_file() else None


def import_from(folder: Path) -> None:
    """Let code import the modules in `folder`, as a script there could."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def require_not_loading(action: str) -> None:
    """A script that is run for the class in it must not do its whole job again."""
    if _running:
        raise CardrlError(
            f"{_running[-1]} starts {action} when it is imported: "
            'put that under `if __name__ == "__main__":`'
        )


def _import_near(module: str) -> Any:
    """Import a module, also from the current folder, as `python -m` would."""
    import_from(Path.cwd())
    return importlib.import_module(module)


def _run_file(path: Path) -> Any:
    """Run a file, which may import those beside it, as a script may."""
    import_from(path.absolute().parent)
    name = f"cardrl_user_{path.stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    _running.append(path)
    try:
        # Not by an import, whose cached bytecode can miss an edit made within a second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        _running.pop()
    return module
