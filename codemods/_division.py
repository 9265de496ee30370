"""The edit that two rules about quotients share."""

import ast

from autofix.rules import Edit, Edits, module_of, span


def floored(division: ast.BinOp) -> Edits:
    module, after_left = module_of(division), span(division.left).end
    before_sign = module.source.text[after_left : span(division.right).start].partition("/")[0]
    at = after_left + len(before_sign)
    return None if "#" in before_sign else [Edit(module.path, at, at + 1, "//")]
