"""scikit-learn estimators that take a table's own columns. They hold no loop, so joblib can save them."""
