"""The docs' generated tables are current, their snippets run, and their links lead somewhere.

To rewrite the tables: python -m tests.test_docs
"""

import ast
import dataclasses
import inspect
import io
import itertools
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import cardrl
from cardrl.cli import COMMANDS, parser
from cardrl.common.settings import Settings
from cardrl.core.registry import get_game
from tests.baselines.settings_table import setting_rows

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def pages_with(*texts):
    pages = [page for page in PAGES if any(text in page.read_text() for text in texts)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def listed(rows):
    """Prose goes in a list, since a table would scroll sideways on a phone."""
    return "\n".join(f"- {name} ({facts}): {meaning}." for name, facts, meaning in rows)


def option_rows(settings):
    for field in dataclasses.fields(settings):
        between, choices = field.metadata["between"], field.metadata["choices"]
        limits = (
            "{:,} to {:,}".format(*between) if between else ", ".join(f"`{c}`" for c in choices)
        )
        facts = f"{limits}; " * bool(limits) + f"default `{field.default_factory()}`"
        yield f"`{field.name}`", facts, field.metadata["doc"]


def options(name):
    return listed(option_rows(get_game(name).options))


def settings(*algorithm):
    rows = setting_rows(*algorithm)
    return listed((name, f"default {usual}", meaning) for name, usual, meaning in rows)


def actions(name):
    game = get_game(name)
    names = [game.text.action_name("", 0, 2, action) for action in range(game.num_actions(2))]
    rows = []
    for _, group in itertools.groupby(range(len(names)), lambda a: names[a].rstrip("0123456789")):
        first, *_, last = 2 * list(group)
        more = (f" to {last}", f" to {names[last].split()[-1]}") if last > first else ("", "")
        rows.append([f"{first}{more[0]}", names[first] + more[1]])
    return table(["Action", "Meaning, for player_0 of two"], rows)


def fields(name, memory, encoding, unit, facts):
    layout, usual = (get_game(name).layout(2, each, encoding) for each in (memory, "tracked"))
    rows = [
        (f"`{block_name}.{f.name}`", f"{f.size} {unit}{'s' * (f.size > 1)}{facts(f)}", f.doc)
        for block_name, block in layout.blocks.items()
        for f in block.fields
        if memory == "tracked" or f not in usual.blocks[block_name].fields
    ]
    shapes = ", ".join(f"`{key}` {block.shape}" for key, block in layout.blocks.items())
    return f"For two players it is {layout.size} {unit}s: {shapes}.\n\n{listed(rows)}"


def observation(name, memory="tracked"):
    return fields(
        name, memory, "features", "float", lambda f: f", divided by {f.unit}" * (f.unit > 1)
    )


def cards(name, memory="tracked"):
    def values(field):
        digits = " in digits" if field.digits else ""
        return ", a card" if field.is_card else f", {field.low:,} to {field.high:,}{digits}"

    return fields(name, memory, "cards", "byte", values)


def summary(text):
    return " ".join(inspect.cleandoc(text).partition("\n\n")[0].split())


def api(package, *names):
    """A line for each name, and then the directives from which the site describes them in full."""
    lines, directives = [], []
    for name in (f"{package}.{name}" for name in names):
        thing = pkgutil.resolve_name(name)
        lines.append(f"- [`{thing.__name__}`](#{name}): {summary(thing.__doc__)}")
        if not isinstance(thing, type):
            directives.append(f".. autofunction:: {name}")
            continue
        directives += [f".. autoclass:: {name}", "   :members:"]
        if dataclasses.is_dataclass(thing) and not issubclass(thing, Settings):
            directives.append("   :undoc-members:")
    return "\n".join([*lines, "", "```{eval-rst}", *directives, "```"])


def examples():
    lines = ["- [`tour.ipynb`](../examples/tour.ipynb): A tour of cardrl, as a notebook."]
    for file in sorted((ROOT / "examples").glob("*.py")):
        about = summary(ast.get_docstring(ast.parse(file.read_text())))
        lines.append(f"- [`{file.name}`](../examples/{file.name}): {about}")
    return "\n".join(lines)


def regenerated(text):
    def fill(match):
        maker, *arguments = match[1].split()
        made = {
            f.__name__: f for f in (options, settings, actions, observation, cards, api, examples)
        }[maker](*arguments)
        return f"<!-- generated: {match[1]} -->\n{made}\n<!-- end -->"

    return re.sub(r"<!-- generated: (.*?) -->.*?<!-- end -->", fill, text, flags=re.DOTALL)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pages_with("<!-- generated")
def test_generated_tables_are_current(page):
    text = page.read_text()
    assert text.count("<!-- generated: ") == text.count("\n<!-- end -->")
    emptied = re.sub(r"(<!-- generated: .*? -->).*?(<!-- end -->)", r"\1\2", text, flags=re.DOTALL)
    assert regenerated(emptied) == text != emptied


def commands(page):
    """The arguments of each `cardrl` command on a page, and whether it is quick to run."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if "cardrl" in (words := shlex.split(line, comments=True)):
            is_quick = words[0] == "cardrl" and "--web" not in words
            yield words[words.index("cardrl") + 1 :], is_quick


def cut_short(words):
    given = parser().parse_args(words)
    trains = given.command == "train" or (given.command == "exploit" and not given.exact)
    plays = given.command in ("eval", "tournament", "compare") or (trains and "games" in given)
    tiny = ["--set", "steps=1", "--set", "evaluations=0"]
    return [*words, *tiny * trains, *["--games", "2"] * plays]


@pytest.mark.slow
@pages_with("```python", "```sh\ncardrl", "```sh\ntorchrun")
def test_snippets_and_quick_commands_run(page, cli, monkeypatch):
    """In order, as a reader would type them, but with budgets cut short."""
    names, outputs = {"__name__": "snippet"}, []
    for snippet in blocks(page, "python"):
        exec(compile(snippet, page.name, "exec"), names)
    for view in blocks(page, "json"):
        Path("view.json").write_text(view)
    for words, is_quick in commands(page):
        monkeypatch.setattr("sys.stdin", io.StringIO())
        outputs.append(cli(*cut_short(words)).out if is_quick else parser().parse_args(words))
    assert all(outputs) and (outputs or len(names) > 2)


def test_the_manual_names_every_command_and_the_citation_this_version():
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert [name for name in COMMANDS if f"`{name} " not in page] == []
    assert f"\nversion: {cardrl.__version__}\n" in (ROOT / "CITATION.cff").read_text()


@pages_with("](")
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page.read_text()))
