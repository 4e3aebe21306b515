import re
from collections import Counter
from datetime import datetime
from itertools import islice
from random import Random

import pytest

from erstwhile.corpus.check import check_items
from erstwhile.corpus.items import Item
from erstwhile.corpus.store import Corpus
from erstwhile.era.settings import EraSettings
from erstwhile.errors import UserError
from erstwhile.synth.books import Book
from erstwhile.synth.datasets import provenance
from erstwhile.synth.generators import manners, reckoning
from erstwhile.synth.generators.generation import GENERATORS, ROBUSTNESS, generate
from erstwhile.synth.generators.material import Material, plain_author
from erstwhile.synth.generators.robustness import CORRUPTIONS
from erstwhile.synth.generators.scripture import find_verses
from erstwhile.synth.generators.wording import fill, in_words, ordinal
from erstwhile.synth.importing import read_rows
from erstwhile.synth.settings import ChatSettings
from erstwhile.synth.stage import build_chat_data

SETTINGS = ChatSettings(generate={"rows": 2500})


@pytest.fixture(scope="module")
def generated(old_corpus, tmp_path_factory):
    generate(old_corpus, out := tmp_path_factory.mktemp("generated") / "rows.jsonl", SETTINGS)
    return out


def made(generator, count=1500):
    return list(islice(generator(Material(1899), Random(0)), count))


def test_a_corpus_of_speeches_gives_every_category_but_scripture(generated):
    rows = list(read_rows(generated))
    assert {row.category for row in rows} == set(GENERATORS) - {"scripture"}
    assert {row.generator for row in rows} >= {f"code: {kind}" for kind in CORRUPTIONS}
    assert len(rows) > 2000
    assert 0.15 < sum(len(row.replies) > 1 for row in rows) / len(rows) < 0.35
    assert not any(re.search(r"[][{}|]", reply) for row in rows for reply in row.replies)


def test_the_manifest_says_who_wrote_the_stock_phrases(generated):
    vintage, _ = provenance(generated)
    assert vintage.describe() == "cutoff 1830; includes text written by a modern model"


def test_hello_is_answered_even_where_it_is_a_later_word(generated):
    assert any(re.fullmatch(r"hello\W*", row.prompts[-1].lower()) for row in read_rows(generated))


def test_only_gibberish_and_later_prompts_escape_the_detector(generated):
    def marked(rows, texts):
        items = (Item("", [("", text) for text in texts(row)], row) for row in rows)
        return {
            item.row.category
            for item, found in check_items(items, 1830, EraSettings(statistics=False))
            if found
        }

    assert marked(read_rows(generated), lambda row: row.replies) == set()
    assert {"later"} <= marked(read_rows(generated), lambda row: row.prompts) <= {"later", "gibberish"}


def test_passages_are_the_training_text_s_own(generated, old_corpus):
    documents = Corpus(old_corpus).table(columns=["id", "split", "text"]).to_pylist()
    texts = {each["id"]: each["text"] for each in documents if each["split"] == "train"}
    assert len(texts) < len(documents)
    for row in read_rows(generated):
        assert row.generator.startswith("code")
        if row.source.passage:
            assert row.source.passage in texts[row.source.id]
            assert any(row.source.passage in turn["content"] for turn in row.messages)


def test_the_recipe_s_stage_repeats_itself_and_spares_edits(generated, old_corpus, tmp_path):
    [path] = build_chat_data(old_corpus, tmp_path, SETTINGS)
    assert path.read_bytes() == generated.read_bytes()
    path.write_text("edited")
    with pytest.raises(UserError, match="has been edited"):
        build_chat_data(old_corpus, tmp_path, SETTINGS, overwrite=True)


def test_robustness_can_be_left_out(old_corpus, tmp_path):
    settings = ChatSettings(generate={"rows": 300, "robustness": False, "weights": {"year": 0}})
    categories = generate(old_corpus, tmp_path / "rows.jsonl", settings).facts["categories"]
    assert categories.keys().isdisjoint({*ROBUSTNESS, "year"})


def test_sums_are_right():
    rules = {
        r"(\d+) and (\d+) (?:make|are) (\d+)": lambda a, b, c: a + b == c,
        r"(\d+) from (\d+) leaves (\d+)": lambda a, b, c: b - a == c,
        r"(\d+) times (\d+) \w+ (\d+)": lambda a, b, c: a * b == c,
        r"(\d+) divided by (\d+) is (\d+)": lambda a, b, c: a == b * c,
    }
    checked = Counter()
    for row in made(reckoning.arithmetic):
        for pattern, holds in rules.items():
            if found := re.search(pattern, row.replies[0].replace(",", "")):
                assert holds(*map(int, found.groups()))
                assert {found[1], found[2]} <= set(re.findall(r"\d+", row.prompts[0].replace(",", "")))
                checked[pattern] += 1
    assert len(checked) == len(rules)


def test_weekdays_are_right_and_in_the_past():
    dated = [
        (found, row)
        for row in made(reckoning.calendar)
        if (found := re.search(r"\w+ \d+, \d+", row.prompts[0]))
    ]
    assert dated
    for found, row in dated:
        day = datetime.strptime(found[0], "%B %d, %Y")
        assert day.year <= 1899
        assert day.strftime("%A") in row.replies[0]


def test_a_name_is_remembered():
    rows = [row for row in made(manners.memory) if "name is" in row.replies[-1]]
    assert rows
    assert all(any(row.replies[-1].split()[-1] in prompt for prompt in row.prompts) for row in rows)


def test_wording():
    assert fill("[a|a] {x}. [[b|b]|b]", Random(0), x="[c|{d}]") == "A [c|{d}]. B"
    assert [in_words(n) for n in (0, 21, 340)] == ["nought", "twenty-one", "three hundred and forty"]
    assert [ordinal(n) for n in (3, 19, 20, 21)] == ["third", "nineteenth", "twentieth", "twenty-first"]


def test_authors_as_people_name_them():
    spelt = ["Austen, Jane, 1775-1817", "Jane Austen", "Anonymous", "A. Smith; B. Jones"]
    assert list(map(plain_author, spelt)) == ["Jane Austen", "Jane Austen", None, None]


def test_verses_quoted_and_printed():
    def places(text):
        return [verse[:4] for verse in find_verses(Book("b", None, None, 1800, None, False, None, [], text))]

    said = "The labourer is worthy of his hire."
    assert places(f'"{said}"--LUKE X. and “{said}” (1 Tim. 5:18) but "{said}"--Brown ii.') == [
        ("Luke", 10, None, said),
        ("1 Timothy", 5, 18, said),
    ]
    bible = "\nThe Second Book of the Kings\n\n" + "".join(f"1:{n} {said}\n\n" for n in range(1, 30))
    assert places(bible)[-1] == ("2 Kings", 1, 29, said)
    assert places("".join(f"Ruth 2:{n}\t{said}\n" for n in range(1, 30)))[3] == ("Ruth", 2, 4, said)
