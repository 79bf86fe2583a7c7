"""scikit-learn's own checks of an estimator.

They give matrices of numbers as `X`, and so scikit-learn runs none on an estimator for text. Here each number
becomes a text on its way in, and nothing else about the estimators changes.
"""

import string

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import estimator_checks_generator

from conftest import TINY
from levin.sklearn import TextClassifier, TextEmbedder, TextRegressor

DO_NOT_APPLY = {
    "check_complex_data": "it wants the message for complex numbers, and any number in X is refused",
    "check_fit1d": "it wants an X of one axis refused, and that is a list of texts",
    "check_fit2d_predict1d": "it wants the advice to reshape an X of one axis, which is a list of texts",
    "check_array_api_input": "the array API has no strings",
    "check_classifiers_multilabel_output_format_decision_function": "there is no decision_function",
}


def spelled(number):
    """A letter, as the tiny model's words are, for each half of a unit."""
    if not isinstance(number, (int, float)) or np.isnan(number):
        return None
    return string.ascii_lowercase[round(2 * number) % 26]


class OnNumbers:
    def _columns(self, given, *, fitting):
        if not sparse.issparse(given):
            given = np.vectorize(spelled, otypes=[object])(np.asarray(given).astype(object))
        return super()._columns(given, fitting=fitting)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array = True, False
        return tags


class Classifier(OnNumbers, TextClassifier):
    pass


class Regressor(OnNumbers, TextRegressor):
    pass


class Embedder(OnNumbers, TextEmbedder):
    pass


def name_of(check):
    return getattr(check, "func", check).__name__


CHECKS = [
    pytest.param(estimator, check, id=f"{type(estimator).__name__}-{name_of(check)}")
    for kind in (Classifier(TINY, epochs=1, threads=1), Regressor(TINY, epochs=1, threads=1), Embedder(TINY))
    for estimator, check in estimator_checks_generator(kind)
    if name_of(check) not in DO_NOT_APPLY
]


@pytest.mark.filterwarnings("ignore::levin.LevinWarning")
@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_a_check_passes(estimator, check):
    if name_of(check).endswith("s_train"):  # These want a good score, and the tiny model knows nothing yet.
        estimator = clone(estimator).set_params(epochs=20, lr=0.01)
    check(estimator)
