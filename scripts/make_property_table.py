"""Writes src/text/pipeline/property_table.hpp from how Hugging Face's tokenizers treat each code point.

As with make_character_table.py, a table of our own keeps the ids the same on every machine.
"""

import itertools
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

from tokenizers import Regex
from tokenizers.normalizers import NFKD, Replace, StripAccents

HEADER = """\
// Written by scripts/make_property_table.py.
#pragma once

#include <array>

namespace levin::text {{

struct CodeRange {{
  char32_t first, last;
}};

// clang-format off
{tables}
// clang-format on

}}  // namespace levin::text
"""
LAST_MARK = "\u0345"  # It has the highest combining class, so every other mark moves in front of it.


def matches(pattern: str) -> Callable[[str], bool]:
    remove = Replace(Regex(pattern), "")
    return lambda character: not remove.normalize_str(character)


def is_normalized(character: str) -> bool:
    text = f"a{LAST_MARK}{character}"
    return character == LAST_MARK or NFKD().normalize_str(text) != text


def table(name: str, holds: Callable[[str], bool]) -> str:
    ranges = []
    codes = range(sys.maxunicode + 1)
    for held, group in itertools.groupby(
        codes, lambda code: not 0xD800 <= code < 0xE000 and holds(chr(code))
    ):
        run = list(group)
        if held:
            ranges.append(f"{{{run[0]:#x},_{run[-1]:#x}}},")
    rows = textwrap.fill(" ".join(ranges), 110, initial_indent="  ", subsequent_indent="  ").replace("_", " ")
    return f"inline constexpr auto k{name}Ranges = std::to_array<CodeRange>({{\n{rows}\n}});"


def main() -> None:
    properties = {
        "Letter": matches(r"\p{L}"),
        "Number": matches(r"\p{N}"),
        "WhiteSpace": matches(r"\s"),
        "Normalized": is_normalized,
        "Accent": lambda character: not StripAccents().normalize_str(character),
    }
    tables = "\n".join(table(name, holds) for name, holds in properties.items())
    (Path(__file__).parent.parent / "src/text/pipeline/property_table.hpp").write_text(
        HEADER.format(tables=tables)
    )


if __name__ == "__main__":
    main()
