"""Text that Python has encoded gives the ids of the same text in UTF-8."""

import pytest


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("GBK", "人人生而自由，在尊严和权利上一律平等。\n镕"),
        ("Shift-JIS", "すべての人間は、生まれながらにして自由であり、表現 C:\\data ~\nソ"),
        ("KOI8-R", "Все люди рождаются свободными\nи равными, ёж"),
        ("UTF-16LE", "Все люди рождаются свободными 😀\n人"),
        ("windows-1252", "CAFÉ’S\n“Tous les êtres humains” 5 €"),
    ],
)
def test_a_named_encoding_gives_the_ids_of_utf8(levin, data, encoding, text):
    tokenize = ["tokenize", "--cased", "--vocab", data / "vocab/bert-base-multilingual-cased/vocab.txt"]
    lines = (text + "\n") * 3000  # Characters then cross the reader's blocks.
    expected = levin(*tokenize, input=lines).stdout
    assert len(set(expected.split())) > 8
    assert levin(*tokenize, "--encoding", encoding, input=lines.encode(encoding)).stdout == expected
    assert "--encoding" in levin(*tokenize, input=lines.encode(encoding), status=2).stderr
