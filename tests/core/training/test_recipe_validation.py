import pytest

from qe_core import QEError
from qe_core.config.recipe import get_builtin_path, load_recipe
from qe_core.training.recipe_validation import validate_recipe
from qe_core.training.training_data import TrainingData
from tests.support import toy

DATA = TrainingData({}, toy.labelled(5), ["hter"])


@pytest.mark.parametrize(
    "path", sorted(get_builtin_path("recipes").glob("*.toml")), ids=lambda path: path.stem
)
def test_builtin_recipe_is_valid(path):
    validate_recipe(load_recipe(path), DATA)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("labels.htr.better=higher", "Did you mean 'hter'"),
        ("labels.hter.beter=higher", "Did you mean 'better'"),
        ("labels.hter.better=hihger", "Did you mean 'higher'"),
        ("labels.hter.lowest=none", "lowest = 'none'"),
        ("learners.regresion.kind=kernel_ridge", "Did you mean 'regression'"),
        ("learners.regression.kind=logistic", "must be a regression learner"),
        ("learners.classification.kind=svr", "must be a classification learner"),
        ("learners.regression.landmarks=many", "landmarks = 'many'"),
        ("learners.regression.landmarks=0", "landmarks = 0"),
        ("learners.regression.search.gama=[1]", "Did you mean 'gamma'"),
        ("learners.regression.search.gamma=1", "search = "),
        ("learners.regression.search.gamma=[1, -1]", "gamma = -1"),
        ("learners.regression.choose_by=accuracy", "Choose from: mae, rmse"),
        ("learners.regression.decide_by=mcc", "unknown setting 'decide_by'"),
        ("learners.classification.decide_by=f1", "decide_by = 'f1'"),
        ("steps.selecton={}", "Did you mean 'selection'"),
        ("steps.selection.methods=['corelation']", "Did you mean 'correlation'"),
        ("steps.selection.methods=[]", "length >= 1"),
        ("steps.selection.scopes=family", "Expected `array`"),
        ("steps.augmentation.tuning=cv", "tuning = 'cv'"),
        ("steps.augmentation.pdisturb=10", "pdisturb = 10"),
        ("steps.augmentation.iterations=0.5", "iterations = 0.5"),
        ("steps.augmentation.scored=reference", "scored = 'reference'"),
        ("steps.augmentation.seconds=1h", "seconds = '1h'"),
        ("damage.exampels=1000", "Did you mean 'examples'"),
        ("damage.examples=lots", "examples = 'lots'"),
        ("damage.learner.kind=svr", "must be a classification learner"),
        ("damage.learner.alhpa=1", "Did you mean 'alpha'"),
        ("damage.learner=false", "lacks learner"),
        ("damage.en-fr.least_ods=2", "Did you mean 'least_odds'"),
        ("damage.en-fr.false_alarm_rate=2", "false_alarm_rate = 2"),
        ("damage.EN-fr.least_odds=2", "unknown setting 'EN-fr'"),
        ("damage.en-fr=2", "en-fr = 2"),
    ],
)
def test_invalid_setting_raises_error(override, message):
    with pytest.raises(QEError, match=message):
        validate_recipe(load_recipe("fast", [override]), DATA)


def test_recipe_may_describe_a_column_that_is_not_trained():
    validate_recipe(load_recipe("fast", ["labels.fidelity.better=higher"]), DATA)


def test_no_label_can_collide_with_a_result_column(starter):
    columns = starter.score(toy.parallel(1)).column_names
    names = [name.removeprefix("qe_") for name in columns if name.startswith("qe_")]
    for name in [*names, "pair", "segments", "hter_low"]:
        with pytest.raises(QEError, match=f"qe_{name} is taken"):
            validate_recipe(load_recipe("fast"), TrainingData({}, DATA.labelled, ["hter", name]))
