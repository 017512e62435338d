"""Fitted models of every family but the gradient boosters, bare and inside wrappers."""

from importlib import import_module

from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.models.cases import HAS_TEMPERATURE, Case

MESSY = {"categories": True, "nan": True}


def forest(n_estimators=16, **settings):
    return ensemble.RandomForestClassifier(n_estimators, random_state=0, **settings)


def trees(family=DecisionTreeClassifier, n=10):
    return [
        (f"tree_{seed}", family(max_features=3, min_samples_leaf=3, random_state=seed))
        for seed in range(n)
    ]


def encoded(model):
    numbers = SimpleImputer()
    return make_pipeline(
        make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["kind"]), remainder=numbers
        ),
        model,
    )


def case(name, model, **settings):
    return Case(name, model.fit, **settings)


def imbalanced(name, family, settings, **more):
    def fit(X, y):
        model = getattr(import_module("imblearn.ensemble"), family)
        return model(**{"n_estimators": 14, "random_state": 0} | settings).fit(X, y)

    return Case(name, fit, needs="imblearn", **more)


def undersampled_pipeline(X, y):
    sampler = import_module("imblearn.under_sampling").RandomUnderSampler(random_state=0)
    pipeline = import_module("imblearn.pipeline").make_pipeline(StandardScaler(), sampler, forest())
    return pipeline.fit(X, y)


def mixed_list(X, y):
    """Members with their own preprocessing; one lacks a class, and one has no probabilities."""
    members = [encoded(tree).fit(X, y) for _, tree in trees(n=8)]
    some = y != "bee"
    return [
        *members,
        encoded(DecisionTreeClassifier(random_state=0)).fit(X[some], y[some]),
        encoded(RidgeClassifier()).fit(X, y),
    ]


def calibrated_frozen(X, y):
    frozen = FrozenEstimator(make_pipeline(StandardScaler(), forest()).fit(X, y))
    return CalibratedClassifierCV(frozen, method="isotonic", cv=2).fit(X, y)


OUT_OF_BAG = {"training_rows": "out of bag"}
DEEP = DecisionTreeClassifier(max_depth=5)

CASES = [
    case("forest", forest(class_weight="balanced"), nan=True, frame=True, **OUT_OF_BAG),
    case("extra-trees", ensemble.ExtraTreesRegressor(16, random_state=0), task="regression"),
    case(
        "bagging",
        ensemble.BaggingClassifier(None, 16, max_features=5, random_state=0),
        **OUT_OF_BAG,
    ),
    case(
        "adaboost", ensemble.AdaBoostClassifier(DEEP, n_estimators=16, random_state=0), frame=True
    ),
    case("adaboost-stumps", ensemble.AdaBoostClassifier(random_state=0), task="binary"),
    case("adaboost-bayes", ensemble.AdaBoostClassifier(GaussianNB(), n_estimators=16)),
    case(
        "voting-soft",
        ensemble.VotingClassifier(
            [("gone", "drop"), *trees()], voting="soft", weights=[9, 0, *range(1, 10)]
        ),
        frame=True,
        nan=True,
    ),
    case(
        "voting-hard",
        ensemble.VotingClassifier([*trees(), ("bayes", GaussianNB())]),
        task="binary",
    ),
    case(
        "voting-regressor",
        ensemble.VotingRegressor([*trees(DecisionTreeRegressor), ("ridge", Ridge())]),
        task="regression",
    ),
    case("stacking", ensemble.StackingClassifier([*trees(), ("gone", "drop")], cv=2), frame=True),
    case(
        "stacking-passthrough",
        ensemble.StackingClassifier(
            [*trees(), ("ridge", RidgeClassifier())],
            LogisticRegression(class_weight="balanced"),
            cv=2,
            passthrough=True,
        ),
        task="binary",
    ),
    case(
        "stacking-regressor",
        ensemble.StackingRegressor(trees(DecisionTreeRegressor), cv=2),
        task="regression",
    ),
    Case("list", mixed_list, **MESSY),
    Case(
        "list-regressors",
        lambda X, y: [(name, tree.fit(X, y)) for name, tree in trees(DecisionTreeRegressor)],
        task="regression",
    ),
    imbalanced("balanced-forest", "BalancedRandomForestClassifier", {}, nan=True, **OUT_OF_BAG),
    imbalanced("balanced-bagging", "BalancedBaggingClassifier", {}, frame=True, **OUT_OF_BAG),
    imbalanced(
        "easy-ensemble",
        "EasyEnsembleClassifier",
        {"estimator": ensemble.AdaBoostClassifier(DEEP, n_estimators=2), "n_estimators": 10},
        task="binary",
    ),
    imbalanced("rusboost", "RUSBoostClassifier", {"estimator": DEEP}, task="binary"),
    Case("sampler-pipeline", undersampled_pipeline, needs="imblearn", **OUT_OF_BAG),
    case("pipeline", encoded(forest()), **MESSY, **OUT_OF_BAG),
    case("one-step-pipeline", make_pipeline(forest()), task="binary", **OUT_OF_BAG),
    case(
        "grid-of-pipeline",
        GridSearchCV(encoded(forest()), {"randomforestclassifier__max_depth": [None]}, cv=2),
        **MESSY,
        **OUT_OF_BAG,
    ),
    case(
        "pipeline-of-random-search",
        make_pipeline(
            StandardScaler(),
            RandomizedSearchCV(
                ensemble.GradientBoostingRegressor(n_estimators=20, random_state=0),
                {"max_depth": [5]},
                n_iter=1,
                cv=2,
            ),
        ),
        task="regression",
    ),
    Case("frozen", lambda X, y: FrozenEstimator(forest().fit(X, y)), **OUT_OF_BAG),
    case("calibrated-five-forests", CalibratedClassifierCV(forest(4)), frame=True),
    case(
        "calibrated-temperature",
        encoded(CalibratedClassifierCV(forest(), method="temperature", cv=2, ensemble=False)),
        task="binary",
        **MESSY,
    ),
    Case("calibrated-frozen-pipeline", calibrated_frozen),
]
if not HAS_TEMPERATURE:
    CASES = [own for own in CASES if "temperature" not in own.name]
