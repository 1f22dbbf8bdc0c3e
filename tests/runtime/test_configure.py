from pathlib import Path

import pytest
from hedgerow.core.catalogue import GROUPS, Catalogue
from hedgerow.runtime.configure import configure
from support import hedgerow


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("round=3", "round=3 is not a setting. Did you mean rounds?"),
        ("privacy.epsilom=3", "privacy.epsilom=3 is not a setting. Did you mean epsilon?"),
        ("stratgy.f=1", "stratgy.f=1 is not a setting. Did you mean strategy?"),
        ("strategy=krun", "strategy=krun is not installed here. Did you mean krum?"),
        ("strategy=multi_krum strategy.kep=2", "strategy.kep=2 is not a setting. Did you mean keep?"),
        ("privacy.epsilon=0", "privacy.epsilon=0 is not allowed. It must be greater"),
        ("privacy.epsilon=-1", "privacy.epsilon=-1 is not allowed"),
        ("privacy.epsilon=nan", "privacy.epsilon=nan is not allowed"),
        ("privacy.delta=1", "privacy.delta=1 is not allowed. It must be less than 1"),
        ("rounds=many", "rounds=many is not allowed"),
        ("rounds=1", "rounds=1 leaves no round for training"),
        ("strategy=krum strategy.f=4", "strategy.f=4 is too large: strategy=krum needs n ≥ 2f + 3"),
        ("strategy=krum sites=2", "strategy=krum needs at least 3 updates"),
        ("sites=5000", "sites=5000 is more than the 399 training records"),
        ("attack=untargeted attack.count=10", "attack.count=10 leaves none of the 10 sites honest"),
        ("attack.count=3", "attack.count=3 is set, but no attack is"),
        ("attack=targeted attack.target=5", "attack.target=5 is not one of the 2 classes"),
        ("partition=dirichlet partition.alpha=0", "partition.alpha=0 is not allowed"),
        ("model=cnn", "model=cnn needs images"),
        ("train.views=2", "train.views=2 shifts images"),
        ("model._target_=os.system", "model._target_=os.system cannot be set"),
        ("device=cuda:99", "device=cuda:99 is not on this machine"),
        ("rounds=1,2", "Add -m for a sweep"),
        ("rounds", "rounds is not an override"),
        ("rounds=${nothing}", "cannot be put together"),
        ("data=medmnist data.path=nowhere.npz", "nowhere.npz is not a file"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(capsys, overrides, message):
    code, output = hedgerow(capsys, "run", *overrides.split(), "out=run")
    assert code in (1, 2)
    assert message in output
    assert not list(Path().iterdir())


@pytest.mark.parametrize("text", ["", "---\n# @package _global_\nrounds: 3\n"])
def test_an_experiment_without_its_header_is_named(capsys, text):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(text)
    assert "mine.yaml must begin with `# @package _global_`" in hedgerow(capsys, "run", "experiment=mine")[1]


def test_all_mistakes_come_in_one_message(capsys):
    _, output = hedgerow(capsys, "run", "rounds=0", "privacy.epsilon=0")
    assert "rounds=0" in output
    assert "privacy.epsilon=0" in output


@pytest.mark.parametrize("group", GROUPS)
def test_every_listed_part_can_be_chosen(capsys, group):
    _, listing = hedgerow(capsys, "list")
    for name in Catalogue().files(group):
        assert f"  {name} " in listing
        assert configure([f"{group}={name}"], Catalogue()).rounds > 0


def test_data_bring_a_model_that_the_user_can_override():
    assert configure(["data=medmnist"], Catalogue()).model.name == "scattering"
    assert configure(["model=cnn", "data=medmnist"], Catalogue()).model.name == "cnn"


def test_alpha_alone_means_label_skew():
    assert configure(["partition.alpha=0.3"], Catalogue()).partition.name == "dirichlet"


@pytest.mark.parametrize("out", ["007", "1e3", "my runs/a (1)", "résultats", "it's"])
def test_a_folder_name_is_taken_as_typed(out):
    assert configure([f"out={out}"], Catalogue()).out == out
