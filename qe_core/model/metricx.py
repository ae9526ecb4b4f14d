"""MetricX-24 as a model for any pair of mT5's languages."""

from pathlib import Path

from qe_core.base.languages import LanguagePair, normalize_language
from qe_core.config.recipe import Recipe
from qe_core.estimators import Estimator
from qe_core.estimators.metricx import MetricXEstimator
from qe_core.model.model import Model
from qe_core.resources.neural.metricx import MetricX
from qe_core.resources.store import ResourceStore

_MT5_LANGUAGES = (
    "af am ar az be bg bn ca ceb co cs cy da de el en eo es et eu fa fi fil fr fy ga gd gl gu ha haw he hi "
    "hmn ht hu hy id ig is it ja jv ka kk km kn ko ku ky la lb lo lt lv mg mi mk ml mn mr ms mt my nb ne nl "
    "no ny pa pl ps pt ro ru sd si sk sl sm sn so sq sr st su sv sw ta te tg th tr uk ur uz vi xh yi yo zh "
    "zu "
)


class MetricXModel(Model):
    """It has one estimator, and neither heads nor resources."""

    def __init__(self, name: str | Path) -> None:
        self._estimator = MetricXEstimator(MetricX(name))
        super().__init__(
            Recipe("metricx-24", unit="sentence"),
            ResourceStore(Path(name)),
            training_metadata={"languages": list(map(normalize_language, _MT5_LANGUAGES.split()))},
            signature=self._estimator.metricx.signature,
        )

    @property
    def pairs(self) -> list[LanguagePair | None]:
        return [None]

    def make_estimators(self, head_pair: LanguagePair | None, pair: LanguagePair) -> list[Estimator]:
        return [self._estimator]
