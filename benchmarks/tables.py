"""Results as Markdown, ready for the docs."""

from collections.abc import Sequence


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], end: str = "\n") -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(end=end, flush=True)
