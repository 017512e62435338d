"""Adapters for models that are sums of trees."""

from skprune.models.base import Adapter
from skprune.models.boosters.catboost import CatBoostAdapter
from skprune.models.boosters.gradient import GradientBoostingAdapter
from skprune.models.boosters.histogram import HistGradientBoostingAdapter
from skprune.models.boosters.lightgbm import LightGBMAdapter
from skprune.models.boosters.xgboost import XGBoostAdapter

ADAPTERS: list[type[Adapter]] = [
    GradientBoostingAdapter,
    HistGradientBoostingAdapter,
    XGBoostAdapter,
    LightGBMAdapter,
    CatBoostAdapter,
]
