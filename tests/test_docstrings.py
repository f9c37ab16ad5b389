"""Every public name describes its arguments, and its examples run."""

import dataclasses
import doctest
import inspect
import pkgutil
import re

import numpy as np
import pytest

import cardrl
import cardrl_baselines
from tests.helpers import ROOT

NAMES = re.findall(r"auto\w+:: ([\w.]+)", (ROOT / "docs/reference/api.md").read_text())
EXAMPLES = {
    name: found
    for name in NAMES
    if (
        found := [t for t in doctest.DocTestFinder().find(pkgutil.resolve_name(name)) if t.examples]
    )
}


def test_the_api_page_has_every_public_name():
    public = {f"{p.__name__}.{name}" for p in (cardrl, cardrl_baselines) for name in p.__all__}
    in_its_text = {"cardrl.env", "cardrl.batch", "cardrl.GAMES", "cardrl.__version__"}
    assert public - set(NAMES) == in_its_text
    assert len(EXAMPLES) >= 15


def documented(thing):
    """Each function that a user calls, with the docstring that describes it."""
    if not isinstance(thing, type):
        yield thing, thing.__doc__
        return
    if "Args:" in thing.__doc__ and not dataclasses.is_dataclass(thing):
        yield thing.__init__, thing.__doc__
    for name, member in vars(thing).items():
        function = getattr(member, "__func__", member)
        if inspect.isfunction(function) and function.__doc__ and not name.startswith("_"):
            yield function, function.__doc__


@pytest.mark.parametrize("name", NAMES)
def test_every_argument_is_described(name):
    missing = [
        f"{function.__name__}({argument})"
        for function, text in documented(pkgutil.resolve_name(name))
        for argument in inspect.signature(function).parameters
        if argument not in ("self", "cls")
        and not re.search(rf"^ +\**(\w+, )*{argument}(, \w+)*:|`{argument}`", text, re.MULTILINE)
    ]
    assert missing == []


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_run(name):
    for example in EXAMPLES[name]:
        example.globs = {"cardrl": cardrl, "cardrl_baselines": cardrl_baselines, "np": np}
        assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
