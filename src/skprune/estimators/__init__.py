"""scikit-learn estimators. Import them from `skprune` itself."""
