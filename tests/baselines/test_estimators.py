import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from xgboost import XGBClassifier

from har.errors import HarError
from har.grid import Grid
from har.models.heads import Head
from har.models.parts import build

WIDTH, CLASSES = 6, 5
SETTINGS = {
    "qda": {},
    "forest": {"trees": 8},
    "xgboost": {"rounds": 5},
    "svm": {},
    "mlp": {"iterations": 30},
}
REFERENCES = {
    "qda": lambda: QuadraticDiscriminantAnalysis(reg_param=0.01),
    "forest": lambda: RandomForestClassifier(8, max_depth=10, random_state=3),
    "xgboost": lambda: XGBClassifier(
        n_estimators=5, max_bin=64, base_score=0.5, objective="multi:softprob", num_class=2
    ),
    "svm": lambda: SVC(kernel="poly", gamma="auto", coef0=1, break_ties=True),
    "mlp": lambda: MLPClassifier(max_iter=30, random_state=3),
}


def head(name, **settings):
    return build(Head, name, (WIDTH, CLASSES, Grid(1, 1), None), SETTINGS[name] | settings, ())


def windows(shown, count=300, seed=0):
    """Overlapping classes. Half of the features are whole numbers, which fall on thresholds."""
    random = np.random.default_rng(seed)
    labels = random.choice(shown, count)
    features = random.normal(np.eye(CLASSES, WIDTH)[labels] * 1.5)
    features[:, ::2] = features[:, ::2].round()
    return features.astype(np.float32), labels


def probabilities(fitted, features):
    return fitted(torch.from_numpy(features)[None], None)["classes"][0].softmax(-1).numpy()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("shown", [[1, 3], [0, 1, 2, 4]])
@pytest.mark.parametrize("name", SETTINGS)
def test_a_head_answers_as_its_library_does(name, shown):
    features, labels = windows(shown)
    new = np.r_[features, windows(shown, seed=1)[0]]
    fitted, reference = head(name), REFERENCES[name]()
    fitted.fit(features, labels, 3)
    reference.fit(features, np.searchsorted(shown, labels))
    found = probabilities(fitted, new)
    assert not np.delete(found, shown, 1).any()
    if name == "svm":
        same = found[:, shown].argmax(1) == reference.predict(new)
        assert same.mean() >= (1 if len(shown) == 2 else 0.95)  # Several can tie in votes.
    else:
        np.testing.assert_allclose(found[:, shown], reference.predict_proba(new), atol=5e-4)


def test_all_heads_survive_saving():
    class Together(torch.nn.ModuleDict):
        def forward(self, features):
            return torch.stack(
                [one(features, None)["classes"].softmax(-1) for one in self.values()]
            )

    fitted, loaded = (Together({name: head(name) for name in SETTINGS}).eval() for _ in range(2))
    for one in fitted.values():
        one.fit(*windows([0, 1, 2, 4], 80))
    loaded.load_state_dict(fitted.state_dict(), assign=True)
    for shape in ((1, 1), (4, 25)):
        new = windows([0, 1, 2, 4], np.prod(shape), 1)[0].reshape(*shape, WIDTH)
        assert torch.equal(loaded(torch.from_numpy(new)), fitted(torch.from_numpy(new)))


def test_qda_copes_with_a_class_of_one_window_and_a_constant_feature():
    features, labels = windows([0, 1], 40)
    features[:, 0], labels[0] = 0, 2
    fitted = head("qda")
    fitted.fit(features, labels)
    found = probabilities(fitted, features)
    assert np.isfinite(found).all()
    assert found[0].argmax() == 2


@pytest.mark.parametrize("shown", [[1, 3], [0, 1, 2, 4]])
@pytest.mark.parametrize("apart", [0, 3])
def test_the_svm_is_as_confident_as_it_is_right(shown, apart):
    def draw(count, seed):
        features, labels = windows(shown, count, seed)
        return features + apart * np.eye(CLASSES, WIDTH, dtype=np.float32)[labels], labels

    fitted = head("svm")
    fitted.fit(*draw(1000, 0))
    features, labels = draw(3000, 1)
    found = probabilities(fitted, features)
    confidence, right = found.max(1), found.argmax(1) == labels
    for half in np.split(confidence.argsort(), 2):
        assert confidence[half].mean() == pytest.approx(right[half].mean(), abs=0.08)


def test_the_svm_copes_with_one_window_of_each_class():
    features, _ = windows([0], 3)
    fitted = head("svm")
    fitted.fit(features, np.arange(3))
    assert probabilities(fitted, features).argmax(1).tolist() == [0, 1, 2]


def test_the_svm_samples_more_windows_than_it_can_afford():
    fitted = head("svm", most_windows=50)
    fitted.fit(*windows([0, 1]))
    assert 0 < len(fitted.vectors) <= 50


def test_one_class_and_impossible_settings_are_refused():
    with pytest.raises(HarError, match="fewer than two classes"):
        head("forest").fit(*windows([2]))
    with pytest.raises(HarError, match="trees"):
        head("forest", trees=0)
