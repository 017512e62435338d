"""Find the 5% of customers most likely to leave, on generated data. It writes lift.png."""

from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score, train_test_split

import skprune
from skprune.metrics import lift_scorer
from skprune.plots import LiftCurveDisplay

X, left = make_classification(3000, n_informative=6, weights=[0.9], random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, left, stratify=left, random_state=0)

bacing = skprune.BacingClassifier(n_estimators=40, lift=0.05)
bagging = skprune.BacingClassifier(n_estimators=40, lift=0.05, cost="constant")
ax = None
for name, model in {"Bacing": bacing, "Bagging": bagging}.items():
    lifts = cross_val_score(model, X_train, y_train, cv=3, scoring=lift_scorer(0.05))
    print(f"{name}: cross-validated lift at 5% is {lifts.mean():.2f}")
    model.fit(X_train, y_train)
    ax = LiftCurveDisplay.from_estimator(model, X_test, y_test, name=name, ax=ax).ax_
ax.figure.savefig("lift.png")

print("Call these customers first:", (-bacing.predict_proba(X_test)[:, 1]).argsort()[:10])
