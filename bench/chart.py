"""Draws the step times that `compare.py --json FILE` saved, as SVG on standard output."""

import argparse
import json
import statistics
from pathlib import Path

NAMES = {
    "floor": "Floor",
    "levin": "Levin",
    "torch": "PyTorch",
    "torch-compiled": "PyTorch compiled",
    "jax": "JAX",
    "lightning": "Lightning",
}
COLOURS = {"levin": "#1f6feb", "floor": "#d0d7de"}
WIDTH, BARS_LEFT, LONGEST_BAR, ROW = 640, 130, 440, 20


def panel(size: str, seconds: dict[str, float], top: int) -> list[str]:
    """Each model has a scale of its own."""
    shapes = [f'<text x="10" y="{top + 14}" font-weight="bold">BERT-{size}, seconds a step</text>']
    for row, name in enumerate(sorted(seconds, key=seconds.__getitem__), start=1):
        y, length = top + row * ROW, round(LONGEST_BAR * seconds[name] / max(seconds.values()))
        colour = COLOURS.get(name, "#8c959f")
        shapes += [
            f'<text x="{BARS_LEFT - 8}" y="{y + 13}" text-anchor="end">{NAMES.get(name, name)}</text>',
            f'<rect x="{BARS_LEFT}" y="{y + 1}" width="{length}" height="{ROW - 4}" fill="{colour}"/>',
            f'<text x="{BARS_LEFT + length + 6}" y="{y + 13}">{seconds[name]:.2f}</text>',
        ]
    return shapes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    shapes, top = [], 8
    for size, records in json.loads(parser.parse_args().file.read_text()).items():
        seconds = {record["name"]: statistics.median(record["seconds"]) for record in records}
        shapes += panel(size, seconds, top)
        top += (len(records) + 1) * ROW + 12
    font = 'font-family="sans-serif" font-size="13"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" {font}>')
    print('<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
