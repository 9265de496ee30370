"""Lists a library's releases and downloads their wheels, through pip and so from the index it is set to use."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from packaging.version import Version

OLDEST = {
    "transformers": "3.0",
    "trl": "0.4",
    "peft": "0.2",
    "datasets": "1.0",
    "accelerate": "0.10",
    "torch": "1.2",
    "torchvision": "0.4",
}
COMPILED = {"torch", "torchvision"}
# The macOS wheels hold the same Python files as the Linux ones at a tenth of the size.
PLATFORMS = (
    ("--platform", "macosx_14_0_arm64", "--python-version", "3.11"),
    ("--platform", "macosx_10_15_x86_64", "--python-version", "3.7"),
)


def releases(library: str) -> dict[str, tuple[str, ...]]:
    """The releases, newest first, with the options that make pip find its wheel."""
    found: dict[Version, tuple[str, ...]] = {}
    for options in PLATFORMS if library in COMPILED else [()]:
        listing = _pip("index", "versions", library, *options).stdout
        for text in listing.partition("Available versions:")[2].partition("\n")[0].split(","):
            if text.strip() and not (version := Version(text)).local and version >= Version(OLDEST[library]):
                found.setdefault(version, options)
    if not found:
        raise SystemExit(f"pip lists no release of {library}")
    return {str(version): found[version] for version in sorted(found, reverse=True)}


def download(library: str, folder: Path) -> dict[str, Path]:
    """Version -> wheel for the last patch of each minor release that pip can fetch, oldest first."""
    wheels: dict[str, Path] = {}
    for version, options in releases(library).items():
        if any(Version(version).release[:2] == Version(other).release[:2] for other in wheels):
            continue
        pattern = f"{library}-{version}-*.whl"
        if not any(folder.glob(pattern)):
            _pip("download", "--no-deps", "--dest", str(folder), *options, f"{library}=={version}")
        if wheel := next(folder.glob(pattern), None):
            wheels[version] = wheel
        else:
            print(f"pip could not download {library} {version}; it is left out", file=sys.stderr)
    return dict(reversed(wheels.items()))


def fetch(library: str, version: str, folder: Path) -> Path:
    pattern = f"{library}-{version}-*.whl"
    for options in PLATFORMS if library in COMPILED else [()]:
        if not any(folder.glob(pattern)):
            _pip("download", "--no-deps", "--dest", str(folder), *options, f"{library}=={version}")
    if wheel := next(folder.glob(pattern), None):
        return wheel
    raise SystemExit(f"pip could not download {library} {version}")


def _pip(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "pip", *arguments, "--only-binary=:all:", "--ignore-requires-python"]
    return subprocess.run(command, capture_output=True, text=True, check=False)
