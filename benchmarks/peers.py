"""What a user would run instead. Each takes a pandas frame from `as_peers_like`."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.generated import TARGET


def as_peers_like(table: pl.DataFrame) -> pd.DataFrame:
    """Dates become numbers, which is not counted against the peers."""
    return table.with_columns(pl.col(pl.Date).cast(pl.Int32)).to_pandas()


def _kinds(frame: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The features that are numbers, and those that are not."""
    numbers = list(frame.select_dtypes("number"))
    return numbers, [name for name in frame if name not in numbers and name != TARGET]


def _encoding(frame: pd.DataFrame):
    numbers, categories = _kinds(frame)
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), categories),
    )


def pipeline(frame: pd.DataFrame) -> Pipeline:
    return make_pipeline(_encoding(frame), LogisticRegression(max_iter=1000)).fit(frame, frame[TARGET])


def cleanlab_batch(frame: pd.DataFrame, size: int) -> np.ndarray:
    """cleanlab's fastest path: one-hot encoding, five-fold logistic regression, label quality scores."""
    return _worst_labels(_encoding(frame).fit_transform(frame), frame, size)


def cleanlab_on_text(frame: pd.DataFrame, size: int) -> np.ndarray:
    """The same on the column `note`, with the kinds of feature that fixfirst gives to text."""
    words = TfidfVectorizer(min_df=2, ngram_range=(1, 2))
    letters = TfidfVectorizer(min_df=2, analyzer="char_wb", ngram_range=(3, 4))
    return _worst_labels(make_union(words, letters).fit_transform(frame["note"]), frame, size)


def _worst_labels(features, frame: pd.DataFrame, size: int) -> np.ndarray:
    from cleanlab.rank import get_label_quality_scores

    labels = pd.factorize(frame[TARGET])[0]
    chances = cross_val_predict(LogisticRegression(max_iter=1000), features, labels, cv=5, method="predict_proba")
    return np.argsort(get_label_quality_scores(labels, chances))[:size]


def glum_fit(frame: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """The Pipeline's objective, for two classes. Returns a function from rows to the chance of the second."""
    from glum import GeneralizedLinearRegressor

    numbers, categories = _kinds(frame)
    centres, scales = frame[numbers].mean(), frame[numbers].std()

    def features(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([(rows[numbers] - centres) / scales, rows[categories].astype("category")], axis=1)

    model = GeneralizedLinearRegressor(family="binomial", alpha=1 / len(frame), l1_ratio=0)
    model.fit(features(frame), (frame[TARGET] == "class 1").to_numpy(float))
    return lambda rows: model.predict(features(rows))


def knn_imputed(frame: pd.DataFrame) -> pd.DataFrame:
    """The number columns, filled from the scaled numbers and the one-hot categories."""
    numbers, categories = _kinds(frame)
    scaler, levels = StandardScaler().fit(frame[numbers]), OneHotEncoder(sparse_output=False)
    clues = np.hstack([scaler.transform(frame[numbers]), levels.fit_transform(frame[categories])])
    return pd.DataFrame(scaler.inverse_transform(KNNImputer().fit_transform(clues)[:, : len(numbers)]), columns=numbers)
