"""Where a file's comments are, so that what they hold is never taken for code."""

from __future__ import annotations

import re
from functools import lru_cache

from autofix.sources.source import Source

_PYTHON = r'''(?sx)
    """(?:[^"\\]|\\.|"(?!""))*""" | \'\'\'(?:[^'\\]|\\.|'(?!''))*\'\'\'
  | "(?:[^"\\\r\n]|\\\r\n|\\.)*" | '(?:[^'\\\r\n]|\\\r\n|\\.)*'
  | (\#[^\r\n]*)
'''
# In YAML and shell files, a quote or a hash sign inside a word is part of that word.
_OTHER = r"""(?<![^\s=:,\[{(])(?:"(?:[^"\\\r\n]|\\.)*"|'[^'\r\n]*')|(?<!\S)(#[^\r\n]*)"""


@lru_cache(maxsize=8)
def comment_ranges(source: Source) -> list[tuple[int, int]]:
    is_python = source.path.suffix.lower() in ("", ".py", ".pyi", ".pyw", ".ipynb")
    return [match.span() for match in re.finditer(_PYTHON if is_python else _OTHER, source.code) if match[1]]


@lru_cache(maxsize=8)
def without_comments(source: Source) -> str:
    """The text with spaces in place of its comments."""
    pieces, done = [], 0
    for start, end in comment_ranges(source):
        pieces += [source.text[done:start], " " * (end - start)]
        done = end
    return "".join(pieces) + source.text[done:]
