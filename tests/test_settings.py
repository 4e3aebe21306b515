import pytest

from erstwhile.errors import UserError
from erstwhile.pipeline.recipe import load_recipe
from erstwhile.settings import resolve
from erstwhile.train.settings import TrainSettings

RECIPE = 'cutoff = 1850\nsources = ["books", "s3://bucket/old"]\n\n[train]\nminutes = 3\nseed = 4\n'


@pytest.fixture
def recipe(tmp_path):
    def write(text=RECIPE, name="recipe.toml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def test_the_command_line_beats_the_file_which_beats_the_defaults(recipe):
    train = load_recipe(recipe(), ["train.model.depth=3", "train.seed=5"]).train
    assert (train.seed, train.minutes, train.model.depth, train.schedule.shape) == (5, 3, 3, "linear")


def test_a_budget_on_the_command_line_replaces_one_of_another_kind(recipe):
    train = load_recipe(recipe(), ["train.steps=100"]).train
    assert (train.minutes, train.steps) == (None, 100)


def test_two_budgets_at_once_are_refused(recipe):
    with pytest.raises(UserError, match="--minutes and --steps"):
        resolve(TrainSettings, flags={"minutes": 1, "steps": 5})
    with pytest.raises(UserError, match="exactly one"):
        load_recipe(recipe(RECIPE + "steps = 5\n"))


def test_the_cutoff_reaches_every_stage(recipe):
    loaded = load_recipe(recipe(), ["cutoff=1820"])
    assert (loaded.corpus.cutoff, loaded.train.cutoff) == (1820, 1820)
    assert resolve(TrainSettings, recipe=recipe(), section="train").cutoff == 1850


def test_paths_start_at_the_recipe_but_addresses_stay(recipe, tmp_path):
    mixed = '[train.sources.news]\npath = "news"\n[[train.stages]]\nstart = 0.5\nshares = { news = 1 }\n'
    loaded = load_recipe(recipe(RECIPE + mixed))
    assert loaded.sources == (str(tmp_path / "books"), "s3://bucket/old")
    assert loaded.train.sources["news"].path == tmp_path / "news"


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("sede = 1\n", r"recipe.toml, line 7: there is no setting train.sede. Did you mean train.seed\?"),
        ("depth = 4\n", r"line 7: .* Did you mean train.model.depth\?"),
        ("[trian]\n", r"line 7: there is no setting trian. Did you mean train\?"),
        ("[train.model]\n# depth = 1\ndepth = 'deep'\n", r"line 9: train.model.depth cannot be 'deep'"),
        ("[train.schedule]\nwarmup = 0.5\n", r"line 7: warmup and decay add up to more"),
        ("batch = = 3\n", r"recipe.toml: .*line 7"),
    ],
)
def test_a_mistake_names_the_file_the_line_and_the_cure(recipe, addition, message):
    with pytest.raises(UserError, match=message):
        load_recipe(recipe(RECIPE + addition))


def test_a_mistake_on_the_command_line_is_blamed_on_it(recipe):
    with pytest.raises(UserError, match=r"--set train.stpes=3: .* Did you mean train.steps\?"):
        load_recipe(recipe(), ["train.stpes=3"])


def test_json_and_a_byte_order_mark_read_the_same(recipe):
    as_json = '{"cutoff": 1850, "sources": ["books", "s3://bucket/old"], "train": {"minutes": 3, "seed": 4}}'
    assert load_recipe(recipe(as_json, "recipe.json")) == load_recipe(recipe("\ufeff" + RECIPE))
