"""Users' classes and functions, named as `"file.py:name"` or `"module:name"`."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

from cardrl.checks import brief
from cardrl.errors import CardrlError
from cardrl.files import as_path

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
    module, name = inspect.getmodule(code), getattr(code, "__name__", "")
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


def require_not_loading(action: str) -> None:
    """A script that is run for the class in it must not do its whole job again."""
    if _running:
        raise CardrlError(
            f"{_running[-1]} starts {action} when it is imported: "
            'put that under `if __name__ == "__main__":`'
        )


def _import_near(module: str) -> Any:
    """Import a module, also from the current folder, as `python -m` would."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    return importlib.import_module(module)


def _run_file(path: Path) -> Any:
    """Run a file, which may import those beside it, as a script may."""
    found = importlib.util.spec_from_file_location(f"cardrl_user_{path.stem}", path)
    assert found is not None and found.loader is not None
    if (beside := str(path.absolute().parent)) not in sys.path:
        sys.path.append(beside)
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    _running.append(path)
    try:
        found.loader.exec_module(module)
    finally:
        _running.pop()
    return module
