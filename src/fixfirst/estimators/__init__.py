"""scikit-learn estimators that take a table's own columns. They hold no reference to a loop, so joblib can save them."""
