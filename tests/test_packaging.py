"""The lowest versions that the package allows are the ones that the scripts in .ci test."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_every_lower_bound_is_tested():
    extras = PROJECT["optional-dependencies"]
    tested = ("render", "web", "onnx", "train")
    wanted = [*PROJECT["dependencies"], *(each for name in tested for each in extras[name])]
    floors = dict(each.split(">=") for each in wanted if ">=" in each)
    pins = re.findall(r"^([\w-]+)==([\d.]+)", (ROOT / ".ci/oldest.txt").read_text(), re.MULTILINE)
    lowest = {name: Version(version) for name, version in reversed(pins)}
    assert {name: Version(bound) for name, bound in floors.items()} == lowest


@pytest.mark.parametrize(
    ("system", "machine", "allowed"),
    [("darwin", "x86_64", ["0.62.1"]), ("darwin", "arm64", ["0.62.1", "0.63.0"])],
)
def test_an_intel_mac_gets_a_numba_that_has_wheels_there(system, machine, allowed):
    versions = ["0.62.1", "0.63.0"]
    for need in map(Requirement, PROJECT["dependencies"]):
        there = {"sys_platform": system, "platform_machine": machine}
        if need.name == "numba" and (need.marker is None or need.marker.evaluate(there)):
            versions = list(need.specifier.filter(versions))
    assert versions == allowed
