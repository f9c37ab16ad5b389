"""The lowest versions that the package allows are the ones that CI tests."""

import re
import tomllib
from pathlib import Path

from packaging.version import Version

ROOT = Path(__file__).parents[1]


def test_every_lower_bound_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = [*project["dependencies"], *extras["render"], *extras["web"]]
    pins = re.findall(r"^([\w-]+)==([\d.]+)", (ROOT / ".ci/oldest.txt").read_text(), re.MULTILINE)
    lowest = {name: Version(version) for name, version in reversed(pins)}
    assert {name: Version(bound) for name, bound in (each.split(">=") for each in wanted)} == lowest
