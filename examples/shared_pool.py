"""Rare products borrow each other's trees, and a new one starts from a survey of 60 customers.

The customers are generated. It writes sharing.png.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import skprune
from skprune.plots import SharingDisplay

rng = np.random.default_rng(0)
X = rng.normal(size=(6000, 12))
outdoors, music = X[:, 0] + X[:, 1], X[:, 2] - X[:, 3]
# Each product's taste, and how rare it is.
products = {
    "tent": (outdoors, 3),
    "boots": (outdoors, 3),
    "canoe": (outdoors, 6),
    "speakers": (music, 3),
    "records": (music, 3),
    "turntable": (music, 6),
    "radio": (music, 3),
}
Y = pd.DataFrame(
    {name: taste + rng.logistic(size=len(X)) > bar for name, (taste, bar) in products.items()}
)
radio = Y.pop("radio")
train, test = slice(2000), slice(2000, None)

shared = skprune.SharedPoolClassifier(n_estimators=12, max_members=30).fit(X[train], Y[train])
alone = skprune.SharedPoolClassifier(n_estimators=12, own_share=1).fit(X[train], Y[train])
aucs = {
    name: roc_auc_score(Y[test], model.predict_proba(X[test]), average=None)
    for name, model in {"AUC alone": alone, "AUC shared": shared}.items()
}
print(pd.DataFrame({"buyers": Y[train].sum(), **aucs}).round(3))

shared.add_target(X[:60], radio[:60], name="radio")
print(
    f"radio, from 60 rows: {roc_auc_score(radio[test], shared.predict_proba(X[test])[:, -1]):.3f}"
)
print(shared.sharing_table())
SharingDisplay.from_estimator(shared).figure_.savefig("sharing.png")
