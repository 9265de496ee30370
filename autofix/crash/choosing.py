"""Picks the error that matters among those of a log: launchers, other ranks and wrappers all add their own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from autofix.crash.claims import is_typical, rules_for
from autofix.crash.tracebacks import Failure, Log

_AFTERMATH = (
    r"ChildFailedError|CalledProcessError|ProcessRaisedException|ProcessExitedException|SignalException"
    r"|KeyboardInterrupt|DistBackendError|DistNetworkError|Connection (closed|reset) by peer|BrokenPipeError"
)
_LOST_TYPES = ("RuntimeError", "IndexError", "AttributeError", "TypeError", "ValueError", "SyntaxError")
_AROUND_MESSAGE = r"^.*(?:!!! Exception during processing !!!|[Ee]rror ?(?:message ?)?:(?<!\.py: error:))\s*"


def decisive_failure(log: Log) -> Failure | None:
    """The error that ended the run, unless only another is known. Its frames are those of its whole chain."""
    last = last_failure(log)
    final_chain = _chain(last, log) if last else []
    complaint = _known_line(log.complaints)
    if complaint and not (last and last.frames and _is_typical(last) and "CUDA" not in last.error):
        return _merged(last, log)._replace(error=complaint) if last and _is_cause(last) else Failure(complaint)
    causes = sorted(filter(_is_cause, log.failures), key=lambda failure: bool(failure.frames))
    for known in (
        [failure for failure in final_chain if _is_typical(failure)],
        [failure for failure in final_chain if _needs_no_clue(failure.error)],
        [failure for failure in causes if _is_typical(failure)],
        [failure for failure in final_chain if rules_for(failure.error)],
    ):
        if known:
            return _merged(known[-1], log)
    if not (last and last.frames and _is_cause(last)) and (error := _known_line(log.loose_lines)):
        unfinished = [failure.frames for failure in log.failures if not failure.error]
        return Failure(error, unfinished[-1] if unfinished else ())
    if log.complaints and not (last and _is_cause(last)):
        return Failure(log.complaints[0])
    return _merged(last, log) if last else None


def last_failure(log: Log) -> Failure | None:
    """A launcher's own error, or a bare line that someone quotes after the traceback, counts only if it is all."""
    ranked = sorted(log.failures, key=lambda failure: (_is_cause(failure), bool(failure.frames)))
    return ranked[-1] if ranked else None


def _is_cause(failure: Failure) -> bool:
    return bool(failure.error) and not re.search(_AFTERMATH, failure.error)


def _needs_no_clue(error: str) -> bool:
    """Whether a rule knows the error whatever the stack holds."""
    vague = (pair for rule in rules_for(error) for pair in rule.vague_errors.items())
    return any(clue is None and re.search(pattern, error) for pattern, clue in vague)


def _is_typical(failure: Failure) -> bool:
    return any(is_typical(rule, failure.error, failure.stack) for rule in rules_for(failure.error))


def _known_line(lines: Iterable[str]) -> str | None:
    """A message that lost its type gets one back only if more rules know it so."""
    for line in filter(None, lines):
        message = re.sub(_AROUND_MESSAGE, "", line)
        best = max((message, *(f"{kind}: {message}" for kind in _LOST_TYPES)), key=lambda text: len(rules_for(text)))
        if rules_for(best):
            return best
    return None


def _chain(member: Failure, log: Log) -> Sequence[Failure]:
    """The errors that were raised from one another in one process, first to last."""
    return [other for other in log.failures if other.chain == member.chain]


def _merged(chosen: Failure, log: Log) -> Failure:
    """A wrapper that repeats a message gives way to its source, whose stack starts only at the `try` or the worker."""
    chain = _chain(chosen, log)
    source = next((other for other in chain if other.message and other.message in chosen.error), chosen)
    outer = [other for other in reversed(chain[chain.index(source) + 1 :]) if _is_cause(other)]
    if not chosen.frames:
        # Debuggers and loggers print the message first, and its stack afterwards.
        outer = [other for other in log.failures if not other.error][-1:] or outer
    frames = (frame for failure in (*outer, source) for frame in failure.frames)
    return source._replace(frames=tuple(reversed(dict.fromkeys(reversed(list(frames))))))
