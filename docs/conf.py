"""The settings of the manual's site, which `make docs` builds with Sphinx."""

import cardrl

project = html_title = "cardrl"
version = release = cardrl.__version__
copyright = "the cardrl project"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_copy_source = False
myst_heading_anchors = 3

default_role = "literal"  # Docstrings quote code as Markdown does.
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
