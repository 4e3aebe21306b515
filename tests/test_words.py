import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from erstwhile.words import CAPITAL, INNER_CAPITAL, LOWER, NON_ASCII, NUMBER, Index, hash_words, split


def spelled(text):
    words, data = split(text), text.encode()
    return [data[start:end].decode() for start, end in zip(words.starts, words.ends, strict=True)]


@given(st.text("abZQé ſÖж19-'.\n“—", max_size=80))
def test_words_are_runs_of_letters_or_of_digits(text):
    assert spelled(text) == re.findall(r"[^\W\d]+|\d+", text)


@given(st.text("abcXYZéÖ", min_size=1, max_size=24), st.integers(0, 20))
def test_a_hash_depends_neither_on_case_nor_on_place(word, padding):
    inside = split(f"{' ' * padding}{word.upper()} and then some more words").hashes[0]
    assert inside == split(word).hashes[0] == hash_words([word.lower()])[0]
    assert inside != hash_words([f"{word}a"])[0]


def test_long_s_hashes_as_s():
    assert len({*hash_words(["ſucceſs", "success"])}) == 1


def test_shapes_are_the_same_for_short_and_long_texts():
    expected = [
        LOWER,
        LOWER | CAPITAL,
        CAPITAL | INNER_CAPITAL,
        LOWER | INNER_CAPITAL,
        NUMBER,
        LOWER | NON_ASCII,
    ]
    words = ["old", "Old", "OLD", "oLd", "1850", "öld"]
    assert [split(word).shapes[0] for word in words] == expected
    assert split(" ".join(words) + " " * 20).shapes.tolist() == expected


def test_only_single_words_have_a_hash():
    assert (hash_words(["one", "two words", "", "don't"]) > 0).tolist() == [True, False, False, False]


@given(st.binary(max_size=40))
def test_broken_utf8_stays_in_bounds(data):
    words = split(data)
    assert np.all(words.starts < words.ends) and np.all(words.ends <= len(data))


def test_an_index_finds_its_keys_and_nothing_else():
    index = Index(hash_words(["sea", "ship", "sail"]))
    assert index.find(hash_words(["sail", "steam", "sea"])).tolist() == [2, -1, 0]
