"""An import or a qualified name refers to something that the target release has moved, renamed or removed.

This covers every [library](libraries.md), through its [API table](api-table.md) and its [migrations](migrations.md).

## Example

`from transformers.modeling_utils import apply_chunking_to_forward` becomes
`from transformers.pytorch_utils import apply_chunking_to_forward`, and `np.float` becomes `float`.

## Fix

Safe where the name only moved or was renamed, where a small helper can be written into the file, and where the import
is unused and is dropped. Calls are fitted to the successor's signature, and a base that a class would have twice is
dropped. Unsafe where the successor behaves differently, lacks an argument that is given, is private or needs another
package. With [`--restore`](restoring.md), a name that has no successor is copied from the last release that had it.
"""

from collections.abc import Iterator

from autofix.patterns import names
from autofix.rules import Finding, Module, rule

_ERRORS = (
    r"cannot import name",
    r"No module named '(\w+\.|imp'|distutils'|pkg_resources'|gym'|pytorch_pretrained_bert')",
    r"module '?[\w.]+'? has no attribute",
    r"was removed in the NumPy",
)


@rule(group="migration", errors=_ERRORS, vague_errors={r"NameError: name '\w+' is not defined": None})
def check(module: Module) -> Iterator[Finding]:
    return names.findings(module)
