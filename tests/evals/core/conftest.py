import pytest
import yaml

ANIMALS = ["horse", "sheep", "goose", "otter", "crow", "mule", "hare", "trout", "owl", "fox", "hen", "ox"]


@pytest.fixture(scope="session")
def make_bundle(write_jsonl):
    """Write tasks, each as (kind, shots, baseline, rows), in nanochat's layout."""

    def make(folder, **tasks):
        (folder / "eval_data").mkdir(parents=True)
        entries, baselines = [], ["Eval Task,Description,Random baseline"]
        for name, (kind, shots, baseline, rows) in tasks.items():
            write_jsonl(folder / "eval_data" / f"{name}.jsonl", rows)
            entry = {
                "label": name,
                "dataset_uri": f"{name}.jsonl",
                "num_fewshot": [shots],
                "icl_task_type": kind,
            }
            entries.append(entry | ({"continuation_delimiter": "\nAnswer: "} if name == "boolq" else {}))
            baselines.append(f'{name},"Made up, for tests",{baseline}')
        (folder / "core.yaml").write_text(yaml.safe_dump({"icl_tasks": entries}))
        (folder / "eval_meta_data.csv").write_text("\n".join(baselines) + "\n")
        return folder

    return make


@pytest.fixture(scope="session")
def bundle(make_bundle, tmp_path_factory):
    choices = [
        {
            "query": f"The {name} is of the",
            "choices": ["United States", "zzq", "United zzq xq"],
            "gold": n % 3,
        }
        for n, name in enumerate(ANIMALS)
    ]
    yes_or_no = [{"query": f"Is {n} even?", "choices": ["no", "yes"], "gold": 1 - n % 2} for n in range(80)]
    schemas = [
        {
            "context_options": [f"The {name} left the", f"The {name} left qx"],
            "continuation": "Union.",
            "gold": 0,
        }
        for name in ANIMALS
    ]
    endings = [
        {"context": f" A {name} of the United ", "continuation": "States" if n % 2 else "zzq"}
        for n, name in enumerate(ANIMALS)
    ]
    return make_bundle(
        tmp_path_factory.mktemp("core") / "bundle",
        commonsense_qa=("multiple_choice", 2, 20, choices),
        boolq=("multiple_choice", 10, 62, yes_or_no),
        winograd=("schema", 0, 50, schemas),
        lambada_openai=("language_modeling", 1, 0, endings),
    )
