"""Store models in skops's format, which names types and holds no code."""

from typing import Any
from zipfile import ZIP_DEFLATED

from skprune._base.checks import listing
from skprune._base.optional import require

# The types that load without trust, beyond those that skops trusts. None of them runs code that
# the file supplies. Each is named in full, because a module that is trusted whole also gives access
# to all that it imports.
_BY_MODULE = {
    "catboost.core": "CatBoost CatBoostClassifier CatBoostRanker CatBoostRegressor",
    "collections": "OrderedDict",
    "functools": "partial",  # the function inside is checked like any other
    "imblearn.ensemble._bagging": "BalancedBaggingClassifier",
    "imblearn.ensemble._easy_ensemble": "EasyEnsembleClassifier",
    "imblearn.ensemble._forest": "BalancedRandomForestClassifier",
    "imblearn.ensemble._weight_boosting": "RUSBoostClassifier",
    "imblearn.over_sampling._random_over_sampler": "RandomOverSampler",
    "imblearn.over_sampling._smote.base": "SMOTE",
    "imblearn.pipeline": "Pipeline",
    "imblearn.under_sampling._prototype_selection._random_under_sampler": "RandomUnderSampler",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMRanker LGBMRegressor",
    "numpy": "dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score f1_score log_loss",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": "mean_absolute_error mean_squared_error r2_score",
    "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "GroupKFold KFold StratifiedKFold",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRanker XGBRegressor XGBRFClassifier XGBRFRegressor",
}

SAFE_TYPES = frozenset(
    f"{module}.{name}" for module, names in _BY_MODULE.items() for name in names.split()
)


class UntrustedModelError(ValueError):
    """The file could run code, and was not said to be trusted."""


def from_skops(content: bytes, name: object, trust: bool) -> Any:
    """What `content` holds. `name` is the file's, for an error."""
    skops = require("skops.io", "cli")
    types = skops.get_untrusted_types(data=content)
    unknown = [each for each in types if each not in SAFE_TYPES]
    if unknown and not trust:
        raise UntrustedModelError(
            f"{name} holds types that could run code ({listing(unknown, 4)}): pass --trust "
            "(trust=True in Python) if you trust it."
        )
    return skops.loads(content, trusted=types)


def to_skops(stored: Any, instead: str) -> bytes:
    """Bytes that are known to load again. `instead` says what to do if there are none."""
    skops = require("skops.io", "cli")
    try:
        content: bytes = skops.dumps(stored, compression=ZIP_DEFLATED)
        # skops writes some objects that it cannot read, such as lambdas.
        from_skops(content, "", trust=True)
    except Exception as error:
        raise ValueError(f"skops cannot store this model ({error}). {instead}") from error
    return content
