"""The move in a language model's answer. It is read as it was written, or not at all."""

import re

_THOUGHT = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL | re.IGNORECASE)
_THOUGHT_END = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_LABELS = [
    re.compile(rf"(?<![a-z])(?:{words})[*_`\"' ]{{0,4}}:", re.IGNORECASE)
    for words in ("move", "answer|action")
]
_DISOWNED = re.compile(
    r"\b(?:not|never|avoid|bad|wrong|worst|rejected|illegal|alternative|previous)\b|n['\u2019]t\b",
    re.IGNORECASE,
)
"""Words that make a label, as in "Worst move:", name something else than the choice."""
_MARKS = re.compile(r"['\u2019]s\b|[*_`#\"'\u2018\u2019\u201c\u201d()\[\]{}<>]")
_PREAMBLE = re.compile(r"^(- )?(i (will |ll )?(choose to )?)?(discard (it )?and (?=flip))?")
_HARMLESS = {
    *("it", "a", "the", "my", "own", "card", "drawn", "held", "top", "kaboo", "please"),
    *("in", "into", "on", "at", "with"),
}


def verdict(answer: str) -> str | None:
    """The rest of the line after the last "Move:", or else "Answer:" or "Action:", if any."""
    spoken = _spoken(answer)
    for label in _LABELS:
        *before, rest = label.split(spoken)
        if before:
            clause = re.split(r"[\n.,;!?]", before[-1])[-1]
            return "" if _DISOWNED.search(clause) else "".join(rest.splitlines()[:1]).strip()
    return None


def find_move(answer: str | None, names: dict[int, str]) -> int | None:
    """The action in `names` that the `verdict` is, or that the whole answer is if it has none."""
    said = verdict(answer or "")
    words = _words(_spoken(answer or "") if said is None else said)
    return next((action for action, name in names.items() if _words(name) == words), None)


def _spoken(answer: str) -> str:
    """Without its thoughts. A chat template may have opened the first of them in the prompt."""
    return _THOUGHT_END.split(_THOUGHT.sub(" ", answer))[-1]


def _words(move: str) -> list[str]:
    """The verb, and all else that could make it another move."""
    plain = " ".join(_MARKS.sub(" ", move.lower()).split()).rstrip(" .,!")
    plain = re.sub(r"^(draw.*) from the (?:deck|draw pile)$", r"\1", _PREAMBLE.sub("", plain))
    verb, *rest = re.findall(r"[a-z]+|\d+|\S", plain) or [""]
    return ["peek" if verb == "look" else verb, *(word for word in rest if word not in _HARMLESS)]
