"""The settings of the manual's site, which `make docs` builds with Sphinx."""

import re
from pathlib import Path

from sphinx.util import logging

import cardrl

project = html_title = "cardrl"
version = release = cardrl.__version__
copyright = "the cardrl project"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_copy_source = False
myst_heading_anchors = 3

default_role = "literal"  # Docstrings quote code as Markdown does.
napoleon_numpy_docstring = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True


def for_the_site(_app, page, source):
    """Links are written to work in a checkout. Here they lead to the site's own pages."""
    if page == "changelog":
        source[0] = (Path(__file__).parents[1] / "CHANGELOG.md").read_text("utf-8")
        source[0] = source[0].replace("](docs/", "](")
    source[0] = re.sub(r"\]\([./\w]*api\.md#(?=cardrl\w*\.)", "](#", source[0])


def describe_field(_app, what, name, _field, _options, lines):
    """Napoleon reads the text before a field's first colon as its type, so give it an empty one."""
    if what in ("attribute", "property", "data"):
        if not any(lines) or lines[0].startswith("Alias for field"):
            logging.getLogger(__name__).warning("%s has no description", name)
        else:
            lines[0] = f": {lines[0]}"


def setup(app):
    app.connect("source-read", for_the_site)
    app.connect("autodoc-process-docstring", describe_field, priority=400)
