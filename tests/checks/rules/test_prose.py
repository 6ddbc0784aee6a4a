import pytest

from migrator.checks.rules import equivalent


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("It is ready.", "  it IS\nready. "),
        ("# Steps\n- **Rinse** it\n- _Dry_ `it`", "Steps\n1. Rinse it\n2. Dry it"),
        ("<p>It’s <b>ready</b></p>", "It's ready"),
        ("| a | b |\n|---|---|\n| c | d |", "a b c d"),
        ("STRASSE", "Straße"),
        ("保修 **七天**。", "保修七天。"),
        ("ＡＢＣ１２", "abc12"),
    ],
)
def test_case_spacing_and_markup_do_not_count(a: str, b: str) -> None:
    assert equivalent(a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("It is ready.", "It is ready?"),
        ("1.5 kg", "15 kg"),
        ("rooms 1 2", "rooms 12"),
        ("-5 degrees", "5 degrees"),
        ("> 5 kg", "5 kg"),
        ("2*3*4", "234"),
        ("10²", "102"),
        ("user_id_x", "useridx"),
        ("[terms](https://a.example)", "[terms](https://b.example)"),
        ("保修七天", "保修三天"),
        ("ไม้", "ไม่"),
        ("👍", "👎"),
    ],
)
def test_everything_else_does(a: str, b: str) -> None:
    assert not equivalent(a, b)
