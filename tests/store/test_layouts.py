"""Tests cutting a JSON text into pieces, and packing one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrator.core.values import to_json
from migrator.store.layouts import cut_up, put_together
from migrator.store.packing import pack, unpack

TEXT = st.builds(str.__mul__, st.text('ab"\\[]{},\x1fé', max_size=8), st.sampled_from([1, 1, 100, 3000]))
JSON = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=8,
)


def turns(numbers):
    return [{"role": "user", "content": f"Turn {number}. " + f"word{number} " * 100} for number in numbers]


def added_by(new, old):
    """Returns how many characters are stored for `new`, once `old` has been."""
    _, earlier = cut_up(to_json(old), [])
    layout, pieces = cut_up(to_json(new), earlier.values())
    assert put_together(layout, pieces) == to_json(new)
    return len(layout) + sum(len(piece) for hashed, piece in pieces.items() if hashed not in earlier)


@given(JSON, JSON, st.booleans(), st.none() | st.integers(0, 2000))
def test_any_text_comes_back_whatever_was_stored_before_it(old, new, ascii_only, cut_short_at):
    _, earlier = cut_up(to_json([old, new]), [])
    text = json.dumps({"new": new, "both": [old, new]}, ensure_ascii=ascii_only)[:cut_short_at]

    assert put_together(*cut_up(text, earlier.values())) == text


def test_lists_that_grow_at_any_depth_add_only_their_new_items():
    def session(count):
        return {
            "messages": turns(range(count)),
            "revision": count,
            "record": {"events": turns(range(9, count))},
        }

    assert added_by(session(501), session(500)) < 5 * len(to_json(turns([500])))


def test_a_history_that_is_trimmed_as_it_grows_keeps_most_of_its_pieces():
    old = {"messages": turns(range(500))}

    assert added_by({"messages": turns(range(1, 501))}, old) < len(to_json(old)) / 15


def test_a_long_text_is_packed_and_a_damaged_one_is_refused():
    text = to_json({"turns": turns(range(20))})

    assert len(pack(text)) < len(text) / 4
    assert unpack(pack(text)) == unpack(text) == text
    with pytest.raises(ValueError, match="damaged"):
        unpack(pack(text)[:-8])
