"""Decides whose failure it is, and what the next attempt could be given to get past it."""

from __future__ import annotations

import linecache
import re
import traceback
from types import FrameType
from typing import Any, Iterator, NoReturn

from ..stand_ins import packages, samples
from ..stand_ins.objects import StandIn
from ..stand_ins.scene import WORKER, describe
from .attempt import Attempt, Remedy

_OUT_OF_MEMORY = r"^MemoryError|(can't|[Cc]annot) allocate memory|not enough memory|bad_alloc|Unable to allocate"
_REFUSED = (
    r"the verifier allows no|not permitted|Permission denied|[Oo]ffline|couldn't connect|^(URL|Connection)Error"
    r"|outgoing traffic has been disabled|^EOFError: EOF when reading a line"
)
_NEEDS_GPU = (
    r"not compiled with CUDA|NVIDIA driver|No CUDA GPUs|CUDA (is )?(not|un)|[Cc]annot (initialize|get) CUDA"
    r"|dummy base class|from the '(CUDA|CPU)' backend|not implemented for '(Half|BFloat16)'|torch\.cuda\.\w+Tensor"
    r"|has no attribute '_cuda|ATen_cuda|0 active drivers"
)
# No data and no size can cause these.
_OF_THE_CODE = (
    r"^(Import|ModuleNotFound|Name|Syntax|Indentation|Tab|Argument)Error"
    r"|Weights only load|supported seed types|Population must be|unexpected keyword argument|multiple values for"
    r"|__init__\(\) takes \d+ positional"
    r"|^AttributeError: (?!'(str|int|float|list|dict|NoneType|DataFrame|Series|Pandas)' object)"
    r"|in-?place|^SystemExit: error:|arguments are not used by|Unknown arguments|backward through the graph"
)
# A checkpoint's own class may have what the made-up one lacks.
_OF_A_TOKENIZER = r"^AttributeError: '?\w*Tokenizer\w*('? object)? has no attribute"
_OF_SIZES = (
    r"^(Assertion|ZeroDivision|Index)Error(?!: index out of range in self)|size|shape|dimension|length|divisible"
    r"|inconsistent numbers of samples|more than 1 value per channel|0-d"
)
_OF_ONE_EXAMPLE = r"0-d|more than 1 value per channel"
_OF_AUTOGRAD = r"does not require grad|requires grad|scalar outputs|empty parameter list|non-leaf"
# A best score that was never beaten, or a prediction that was never made.
_OF_AN_UNTRAINED_MODEL = (
    r"^(ZeroDivision|UnboundLocal)Error|empty|at least one|NoneType|Only one class|Number of classes"
)
_DATA = ("rows", "text", "image", "folder")
# What a guess can cause. One that is not listed can cause anything.
_CAUSED_BY = {
    "config": rf"{_OF_SIZES}|config|KeyError|modules?\b|model",
    "tokenizer": rf"{_OF_SIZES}|token|vocab|KeyError|ValueError|NoneType",
    "weights": rf"{_OF_SIZES}|state_dict|Weights|KeyError|TypeError",
    "metric": r"KeyError|'float'",
    "command": r"^(OS|FileNotFound|Value|Index|Assertion)Error",
}
_COLUMNS = (
    r"^KeyError: ['\"]([\w .-]+)['\"]$",
    r"Column '?([\w .-]+?)'? (?:doesn't exist|not in the dataset)",
    r"[Cc]olumns?(?: to remove| name)? (\[.*?\]|\{.*?\}|[\w.-]+) not in the dataset",
    r"'(?:DataFrame|Series|Pandas)' object has no attribute '(\w+)'",
    r"(\[.*?\])(?:, dtype=\S+\)\] are in the| not in index| not found in axis)",
    r"columns expected but not found: (\[.*\])",
    r"\(\) missing \d+ required positional arguments?: (.*)",
)
# The worker's other files only pass calls on, so an error in them is that of a built-in function.
_INVENTING = ("samples.py", "made_up.py", "gpu_packages.py", "objects.py", "helpers.py")
_LINES_FROM_TEST_TO_FAILURE = 5


def failed(attempt: Attempt, failure: BaseException, is_on_short_batch: bool) -> NoReturn:
    if isinstance(failure, SystemExit) and type(failure.code) is int and isinstance(failure.__context__, Exception):
        failure = failure.__context__  # Hydra and the like print an error and exit
    absent = failure.__context__
    if isinstance(failure, ImportError) and isinstance(absent, ModuleNotFoundError) and packages.absent_package(absent):
        failure = absent  # as in "Please install apex"
    error = describe(failure)
    stack = list(traceback.walk_tb(failure.__traceback__))
    frames = attempt.places(stack)
    attempt.trace(stack)
    if isinstance(failure, SyntaxError) and attempt.project.has(failure.filename or ""):
        attempt.finish("script", error, frames=[*frames, (str(failure.filename), failure.lineno or 1)])
    if re.search(_OUT_OF_MEMORY, error):
        attempt.run_out(f"the run was stopped at its memory limit of {attempt.order['limits'][1]} MB", frames)
    files = [frame.f_code.co_filename for frame, _ in stack]

    if isinstance(failure, ModuleNotFoundError) and (name := packages.absent_package(failure)):
        stands_in = attempt.is_users(_importing_frame(stack)) and name not in packages.NEEDED
        remedies = [("package", name)] if stands_in else []
        attempt.finish("environment", error, f"{name} is not installed for this interpreter", frames, remedies)
    if isinstance(failure, ImportError) and "pip install" in error and not attempt.is_users(stack[-1][0]):
        attempt.finish("environment", error, "a library needs a package that is not installed", frames)
    if path := _missing_path(attempt, failure, error, frames):
        kind = samples.kind_of(path, files, attempt.source)
        reason = f"{path} is not there" + ("" if kind else ", and its content cannot be guessed")
        remedies = [(kind, path)] if kind else []
        if attempt.has_trained and kind == "weights":
            attempt.finish("unsure", error, "nothing had saved it in so short a run", frames, remedies)
        attempt.finish("environment", error, reason, frames, remedies)
    if isinstance(failure, KeyError) and re.search(r"\bos(\.py|>)$", _last_foreign(files)):
        name = str(failure.args[0])
        attempt.finish("environment", error, f"the variable {name} is not set", frames, [("variable", name)])

    if isinstance(failure, LookupError) and (found := re.search(r"nltk\.download\('(\w+)'\)", error)):
        older = found[1].rpartition("_")[0]  # as "punkt" for "punkt_tab"
        is_stale = older and f'"{older}"' in attempt.source.replace("'", '"')
        error = f"LookupError: NLTK's resource {found[1]} was not found"
        if is_stale:
            attempt.finish("script", error, "the script downloads the one that older releases read", frames)
        attempt.finish("rehearsal", error, "a rehearsal does not have NLTK's data", frames)

    remedies = list(_remedies(attempt, error))
    if re.search(r"StandIn|Inert|\bAbsent\b|_Metric", error):
        attempt.finish("rehearsal", error, "a stand-in for a package could not do what was asked", frames, remedies)
    if re.search(_NEEDS_GPU, error):
        attempt.finish("rehearsal", error, "this needs a real GPU", frames, [("mode", "no-gpu"), *remedies])
    if "Default process group has not been initialized" in error:
        attempt.finish("rehearsal", error, "this needs a launcher such as torchrun", frames, [("mode", "launched")])
    if re.search(_REFUSED, error):
        reason = "a rehearsal has no network, no other process and no keyboard"
        attempt.finish("rehearsal", error, reason, frames, remedies)
    if "tokenizer" in attempt.doubts and "trust_remote_code" in attempt.source and re.search(_OF_A_TOKENIZER, error):
        attempt.finish("unsure", error, attempt.doubts["tokenizer"], frames)
    if re.search(_OF_THE_CODE, error):
        attempt.finish("script", error, frames=frames)
    if files[-1].startswith(WORKER) and files[-1].endswith(_INVENTING):
        attempt.finish("rehearsal", error, "it arose inside a stand-in", frames, remedies)
    if is_on_short_batch and re.search(_OF_SIZES, error):
        attempt.finish("script", error, "the last batch is shorter than the others", frames)
    doubts = list(_doubts(attempt, error, stack))
    attempt.finish("unsure" if doubts else "script", error, "; ".join(doubts), frames, remedies)


def ended(attempt: Attempt) -> NoReturn:
    doubts = "; ".join(attempt.doubts.values())
    undoing = {"inference cut": "patient", "preparation cut": "patient", "cut": "real-batches"}
    remedies = [("mode", mode) for measure, mode in undoing.items() if measure in attempt.used]
    attempt.finish("unsure" if doubts else "ended", "the script ended before any optimizer step", doubts, [], remedies)


def idle(attempt: Attempt, why: str) -> NoReturn:
    """The script took steps, but none that counts."""
    doubts = [doubt for kind, doubt in attempt.doubts.items() if kind in (*_DATA, "tokenizer")]
    if "random weights" in attempt.used and why.endswith("parameter"):  # as where every reward is the same
        doubts.append("a pretrained model had random weights")
    attempt.finish("unsure" if doubts else "script", why, "; ".join(doubts))


def _doubts(attempt: Attempt, error: str, stack: list[tuple[FrameType, int]]) -> Iterator[str]:
    """The guesses that could have caused this error."""
    running = {frame.f_code.co_name for frame, _ in stack}
    if re.search(_OF_AUTOGRAD, error):
        return
    for kind, doubt in attempt.doubts.items():
        if kind in attempt.given("package"):
            could_be = _holds_stand_in(attempt, stack)
        elif kind == "text":
            could_be = "forward" not in running
        else:
            could_be = bool(re.search(_CAUSED_BY.get(kind, ""), error, re.I))
        if could_be:
            yield doubt
    if attempt.has_trained and "forward" not in running and re.search(_OF_AN_UNTRAINED_MODEL, error):
        yield "the model had barely trained, and its loops were cut"


def _holds_stand_in(attempt: Attempt, stack: list[tuple[FrameType, int]]) -> bool:
    """Whether the user's failing line names a stand-in, or a function that it called was given one."""
    last = max((at for at, (frame, _) in enumerate(stack) if attempt.is_users(frame)), default=0)
    frame, line = stack[last]
    names = re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, line))
    values: list[Any] = [{**frame.f_globals, **frame.f_locals}.get(name) for name in names]
    values += [value for inner, _ in stack[last + 1 :] for value in inner.f_locals.values()]
    values += [each for value in values if type(value) in (list, tuple) for each in value[:8]]
    return any(issubclass(type(value), StandIn) for value in values)


def _remedies(attempt: Attempt, error: str) -> Iterator[Remedy]:
    """Each is kept only if it changes the outcome, so these also test whether a measure of ours was the cause."""
    used = attempt.used
    if "rows" in attempt.doubts:
        for pattern in _COLUMNS:
            if found := re.search(pattern, error):
                yield "columns", "\n".join(re.findall(r"'([^']+)'", found[1]) or [found[1]])
        if "string indices must be integers" in error:
            yield "mode", "chat"
    if "long" in used and re.search(r"size|length|index|long", error, re.I):
        yield "mode", "short"
    is_of_sizes = re.search(_OF_SIZES, error) and ("single" in used or not re.search(_OF_ONE_EXAMPLE, error))
    if is_of_sizes:
        yield from (("batch", str(size)) for size in attempt.shrunk_late)
    if "jumped" in used and (is_of_sizes or error.startswith("KeyError")):
        yield "mode", "in-order"
    is_of_absence = is_of_sizes or re.search(r"^(Key|Value|FileNotFound)Error|NoneType|out of range", error)
    if is_of_absence and ("preparation cut" in used or ("inference cut" in used and "NoneType" not in error)):
        yield "mode", "patient"
    if is_of_sizes:
        if "shrunk" in used and re.search(r"(?<!\d)(32|48|64|80|96|128|144|192)(?!\d)", error):
            yield "mode", "wide"
        if used & {"batches", "cut"}:
            yield "mode", "real-batches"
        if used & {"depth", "accumulation"}:
            yield "mode", "whole"
    if "gpu" in used and re.search(r"cuda|gpu|device|nccl", error, re.I):
        yield "mode", "no-gpu"


def _missing_path(attempt: Attempt, failure: BaseException, error: str, frames: list[tuple[str, int]]) -> str | None:
    """The path whose absence is the cause: the error names it, or the script tested for it just before."""
    if attempt.last_miss is None or error.endswith("expected one argument"):
        return None
    path, places = attempt.last_miss
    name = path.replace("\\", "/").rpartition("/")[2]
    if isinstance(failure, (OSError, ValueError, AssertionError, SystemExit)) and re.search(
        rf"\b{re.escape(name)}\b", error
    ):
        return path
    if not places or not frames or not (isinstance(failure, (AssertionError, FileNotFoundError, SystemExit))):
        return None
    (tested_in, tested_at), (failed_in, failed_at) = places[-1], frames[-1]
    return path if tested_in == failed_in and 0 <= failed_at - tested_at <= _LINES_FROM_TEST_TO_FAILURE else None


def _importing_frame(stack: list[tuple[FrameType, int]]) -> FrameType | None:
    frames = (frame for frame, _ in reversed(stack))
    return next((frame for frame in frames if not frame.f_code.co_filename.startswith((WORKER, "<frozen"))), None)


def _last_foreign(files: list[str]) -> str:
    return next((file for file in reversed(files) if not file.startswith(WORKER)), "")
