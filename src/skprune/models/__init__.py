"""Adapters: read the members and trees of another library's model, and build smaller ones."""

from skprune.models.adaboost import AdaBoostAdapter
from skprune.models.bagging import BaggingAdapter
from skprune.models.base import Adapter, Holds, Overlap
from skprune.models.boosters.catboost import CatBoostAdapter
from skprune.models.boosters.gradient import GradientBoostingAdapter
from skprune.models.boosters.histogram import HistGradientBoostingAdapter
from skprune.models.boosters.lightgbm import LightGBMAdapter
from skprune.models.boosters.xgboost import XGBoostAdapter
from skprune.models.columns import inputs_of
from skprune.models.forest import ForestAdapter
from skprune.models.fresh import KINDS, check_into, holds_of, into, labels_into
from skprune.models.imbalanced import BalancedBaggingAdapter, BalancedForestAdapter, RUSBoostAdapter
from skprune.models.inputs import Categories, Inputs, names_of
from skprune.models.isolation import IsolationAdapter
from skprune.models.members import count_nodes, monotone_of
from skprune.models.onnx_model import OnnxModel, opened
from skprune.models.per_target import PerTarget, per_target
from skprune.models.predictor import Predictor
from skprune.models.registry import adapt, register
from skprune.models.sharpened_forest import SharpenedForestAdapter
from skprune.models.stacking import StackingAdapter
from skprune.models.tree import TreeAdapter
from skprune.models.voting import VotingAdapter
from skprune.models.wrappers import OpaqueCalibrator, Unwrapped, unwrap

# A later one is asked first, so subclasses' adapters come after their parents'.
for _family in (
    CatBoostAdapter,
    LightGBMAdapter,
    XGBoostAdapter,
    HistGradientBoostingAdapter,
    GradientBoostingAdapter,
    StackingAdapter,
    SharpenedForestAdapter,
    VotingAdapter,
    AdaBoostAdapter,
    BaggingAdapter,
    IsolationAdapter,
    TreeAdapter,
    ForestAdapter,
    RUSBoostAdapter,
    BalancedBaggingAdapter,
    BalancedForestAdapter,
):
    register(_family)
register(OpaqueCalibrator)  # type: ignore[type-var]

__all__ = [
    "KINDS",
    "Adapter",
    "Categories",
    "Holds",
    "Inputs",
    "OnnxModel",
    "Overlap",
    "PerTarget",
    "Predictor",
    "Unwrapped",
    "adapt",
    "check_into",
    "count_nodes",
    "holds_of",
    "inputs_of",
    "into",
    "labels_into",
    "monotone_of",
    "names_of",
    "opened",
    "per_target",
    "register",
    "unwrap",
]
