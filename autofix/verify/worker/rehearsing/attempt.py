"""What the parts of one attempt share: where its files are, how far it got, and how it ends."""

from __future__ import annotations

import itertools
import json
import os
import re
import signal
import sys
import traceback
import weakref
from types import FrameType
from typing import Any, Callable, Iterable, NoReturn, Sequence, Tuple

from ..confinement import Limits, paths
from ..isolation import Finish, out_of_time
from ..reach.project import Project
from ..stand_ins import samples
from ..stand_ins.scene import WORKER, Scene
from .asking import Line

STAGES = ("start", "model", "optimizer", "forward", "backward", "step")
_SHARE_OF_WAITING = 0.9
# Without a GPU nothing casts between the precisions, as it would for the user.
_MIXED_PRECISION = r"autocast|fp16|bf16|precision|[48]bit"

Remedy = Tuple[str, str]
"""Something that the next attempt can be given: its kind and its value."""


class Attempt(Scene):
    """The user's file system is mirrored under `world`: a real path P is `world/P` here."""

    most_layers = 12

    def __init__(self, order: dict[str, Any], deliver: Finish) -> None:
        self.world = os.path.join(os.getcwd(), "world")
        self.project = Project(order["base"], order["files"])
        source = "\n".join([*map(self.project.text, order["modules"]), *order["arguments"]])
        super().__init__(order, deliver, self.mirrored(order["root"]), source)
        self.stage = STAGES[0]
        self.went_through: dict[str, None] = {}
        self.warnings: dict[str, str] = {}
        self.on_finish: list[Callable[[], None]] = []
        self.parameters = 0
        self.precisions: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()
        """The dtypes in which modules were loaded, where they were then widened."""
        self.is_loading = False
        self.shrunk_late: list[int] = []
        """Batch sizes that the script had read before they were known to be such."""
        self.short_batch_at: int | None = None
        """How many backward passes came before the short last batch that is being trained on."""
        self.calls: list[str] = []
        """The traceback of the error that ended the run."""
        self.listed: dict[str, None] = {}
        self.last_miss: tuple[str, list[tuple[str, int]]] | None = None
        self.loaded: dict[str, None] = {}
        self.line = Line(os.getcwd())
        scratch = os.path.dirname(os.getcwd())
        kept = [scratch, *paths.system(), *paths.interpreter(), sys.prefix, sys.base_prefix, "/proc", "/sys", "/dev"]
        self._kept = tuple(
            {os.path.join(form(place), "") for place in kept for form in (os.path.abspath, os.path.realpath)}
        )

    def located(self, path: Any) -> Any:
        """The interpreter's and the system's own files stay where they are."""
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(text, str) or not os.path.isabs(text):
            return path
        folder = os.path.join(os.path.normpath(text), "")
        if folder.startswith(self._kept) or text == os.devnull:
            return path
        leads_to_kept = any(kept.startswith(folder) for kept in self._kept)
        is_project = folder.startswith(os.path.join(self.order["root"], ""))
        return path if leads_to_kept and not is_project else self.mirrored(text)

    def mirrored(self, real: str) -> str:
        return os.path.normpath(os.path.join(self.world, real.replace(":", "", os.name == "nt").lstrip("\\/")))

    def shown(self, text: str) -> str:
        return super().shown(text).replace(self.world, "")

    def meet_model(self, model: Any) -> None:
        self.heads.update(list(model.children())[-1:])
        if re.search(_MIXED_PRECISION, self.source) and "16" in str(getattr(model, "dtype", None)):
            self.note("models had single precision")
            for each in model.modules():
                self.precisions[each] = {name: own.dtype for name, own in each.named_parameters(recurse=False)}
            model.float()

    def meet_tokenizer(self, tokenizer: Any) -> None:
        """Text that was made before any tokenizer was known is made again."""
        if "blind text" in self.used and not self.given("vocabulary"):
            remedy = ("vocabulary", json.dumps(samples.worst_case(tokenizer)))
            self.finish("rehearsal", "the synthetic text was made before the tokenizer was loaded", remedies=[remedy])
        super().meet_tokenizer(tokenizer)

    def begin(self, seconds: float) -> None:
        """A run that waits, or shares its processor, says how far it got before it is ended from outside."""
        super().begin(seconds)
        if hasattr(signal, "setitimer"):
            waited = Limits(seconds).wall_seconds * _SHARE_OF_WAITING
            reason = f"it waited, or the machine was busy, for {waited:g} s by the clock"
            signal.signal(signal.SIGALRM, lambda *_: self.finish("limit", out_of_time(seconds), reason))
            signal.setitimer(signal.ITIMER_REAL, waited)

    def run_out(self, problem: str, frames: list[tuple[str, int]] | None = None) -> NoReturn:
        is_undoing = any(map(self.is_in_mode, ("whole", "wide", "real-batches", "patient")))
        if not self.calls:
            self.trace(list(traceback.walk_stack(sys._getframe()))[::-1])
        remedies = [] if is_undoing else [("mode", "narrow")]
        self.finish("limit", problem, "the script could not be made small enough", frames, remedies)

    @property
    def has_trained(self) -> bool:
        return self.stage == STAGES[-1]

    def reach(self, stage: str) -> None:
        if STAGES.index(stage) > STAGES.index(self.stage):
            self.stage = stage
            self.line.tell(stage)

    def pass_through(self, part: str) -> None:
        """`part` is one of those that a job may have after its first step."""
        if self.has_trained and part not in self.went_through:
            self.went_through[part] = None
            self.line.tell(part)

    def warn(self, warning: str, topic: str | None = None) -> None:
        """Of several warnings on one topic, the first is given."""
        self.warnings.setdefault(topic or warning, self.shown(warning))

    def places(self, frames: Iterable[tuple[FrameType, int]] | None = None) -> list[tuple[str, int]]:
        """The user's lines among frames, or on the stack, outermost first."""
        frames = list(traceback.walk_stack(sys._getframe()))[::-1] if frames is None else frames
        return [
            (os.path.relpath(frame.f_code.co_filename, self.folder).replace(os.sep, "/"), line)
            for frame, line in frames
            if self.is_users(frame)
        ]

    def trace(self, frames: list[tuple[FrameType, int]]) -> None:
        for frame, line in itertools.dropwhile(lambda each: not self.is_users(each[0]), frames):
            path = frame.f_code.co_filename
            if not path.startswith((WORKER, "<frozen")):
                place = re.sub(r".*-packages[/\\]", "", self.shown(path))
                self.calls.append(f"{place}:{line} in {frame.f_code.co_name}")

    def finish(
        self,
        cause: str | None = None,
        error: str = "",
        reason: str = "",
        frames: list[tuple[str, int]] | None = None,
        remedies: Sequence[Remedy] = (),
    ) -> NoReturn:
        """With no `cause`, the rehearsal has reached its goal."""
        for conclude in self.on_finish if self.has_trained else ():
            conclude()
        self.deliver(
            {
                "stage": self.stage,
                "cause": cause,
                "error": self.shown(error),
                "reason": self.shown(reason),
                "frames": self.places() if frames is None else frames,
                "calls": self.calls,
                "remedies": [remedy for remedy in remedies if remedy[1] not in self.given(remedy[0])],
                "warnings": list(self.warnings.values()),
                "guessed": list(self.doubts.values()),
                "went_through": list(self.went_through),
                "listed": list(self.listed),
                "loaded": list(self.loaded),
            }
        )
