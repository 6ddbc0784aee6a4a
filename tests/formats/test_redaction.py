"""Tests that secrets and personal details are redacted, and that harmless text is not."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrator.formats.redaction import Redactor

FORMS = {
    "KEY": (
        *("sk-proj-abcdefgh1234", "AKIAABCDEFGHIJKLMNOP", "ghp_abcdefgh12345678", "xoxb-1234-abcdefgh"),
        *("eyJhbGciOiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl", "q7Rw2LmZ9xTb4NcV8kPd1HsJ6yFa3GeU"),
    ),
    "EMAIL": ("a.b+c@mail.example.org", "grüße@bücher.example"),
    "PHONE": (
        "+1 (415) 555-0132",
        "(415) 555-0132",
        "415.555.0132",
        "4155550132",
        "020 7946 0958",
        "415–555–0132",
        "090-1234-5678",
    ),
    "CARD": ("4111111111111111", "4111-1111-1111-1111", "3782 822463 10005"),
    "BANK": ("gb29nwbk60161331926819", "DE89370400440532013000", "FR14 2004 1010 0505 0001 3M02 606"),
    "ID": ("078-05-1120",),
}


@pytest.mark.parametrize(("kind", "secret"), [(kind, secret) for kind in FORMS for secret in FORMS[kind]])
def test_each_kind_goes_in_prose_and_in_json_that_is_inside_a_string(kind, secret):
    for form in (
        lambda text: f"It is {text}.",
        lambda text: json.dumps({"a": f"x\n{text}"}, ensure_ascii=False),
        lambda text: json.dumps({"a": text}),
    ):
        assert Redactor()(form(secret)) == form(f"[{kind}-1]")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Authorization: Bearer abc123def456", "Authorization: Bearer [KEY-1]"),
        ("my password is tr0ub4dor", "my password is [KEY-1]"),
        ('{"api_key": "0123abcd4567"}', '{"api_key": "[KEY-1]"}'),
        ("postgresql://app:swordfish@db/x", "postgresql://app:[KEY-1]@db/x"),
        ("account number 12345678, sort code 20-00-00", "account number [BANK-1], sort code [BANK-2]"),
    ],
)
def test_what_only_its_label_gives_away(text, left):
    assert Redactor()(text) == left


@pytest.mark.parametrize(
    "text",
    [
        "Order A41038 costs $1,200.00 and ships on 2026-01-02 at 03:04:05.",
        "2026-12-25T09:00:00.123+00:00",
        "01/02/2026 and 01.02.2026",
        "sha256:1234567890123456",
        "9c56cc51b374c3ba189210d5b6d4bf57790d351c96c47c02190ecf1e430635ab",
        "I forgot my password. The token is expired.",
    ],
)
def test_what_is_no_secret_stays(text):
    assert Redactor()(text) == text


def test_one_value_has_one_placeholder_however_it_is_written_or_cut():
    said = [
        "4111 1111 1111 1111",
        4111111111111111,
        "Card 4111 1111 1…",
        "from “4111” to",
        "5500 0000 0000 0004",
    ]
    assert Redactor()(said) == ["[CARD-1]", "[CARD-1]", "Card [CARD-1]…", "from “[CARD-1]” to", "[CARD-2]"]


@pytest.mark.parametrize("secret", [forms[0] for forms in FORMS.values()])
def test_no_space_is_needed_beside_chinese_or_japanese(secret):
    assert secret not in Redactor()(f"{'这是' * 40}{secret}です")


def test_what_its_field_or_its_frame_gives_away():
    pem = "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nabcd\n-----END RSA PRIVATE KEY-----"
    given = {
        "account_number": "73920184",
        "user_pin": 4821,
        "password": {"new": "kettle"},
        "ghp_abcdefgh1234": [pem],
    }
    assert Redactor()({**given, "card": "Visa-4111111111111111"}) == {
        "account_number": "[BANK-1]",
        "user_pin": "[KEY-1]",
        "password": {"new": "[KEY-2]"},
        "[KEY-3]": ["[KEY-4]"],
        "card": "Visa-[CARD-1]",
    }


@given(st.text(), st.text())
def test_an_address_between_any_words_goes(before, after):
    assert "k.osei" not in Redactor()(f"{before} k.osei@customer.example {after}")
