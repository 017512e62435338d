"""Bacing beside bagging on the breast cancer data, and then pruned to a few members."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import skprune

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

bagging = skprune.BacingClassifier(cost="constant").fit(X_train, y_train)
bacing = skprune.BacingClassifier().fit(X_train, y_train)
print(f"Test accuracy of bagging: {bagging.score(X_test, y_test):.3f}")
print(f"Test accuracy of Bacing:  {bacing.score(X_test, y_test):.3f}")
print("Training rows with the lowest margins, worth a look:", bacing.margins_.argsort()[:5])

small = skprune.prune(bacing, X_train, y_train, max_members=9).model
print(f"Test accuracy with {len(small.estimators_)} members: {small.score(X_test, y_test):.3f}")
