"""The files that `goldgate init` writes. Each template works as it stands, and is adapted by replacing its lines."""

from pathlib import Path


def template(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")
