"""Convex losses of the linear predictor eta. Arrays are rows by outputs; a target may be a probability."""

from typing import Protocol

import numpy as np

from fixfirst.arrays import Floats


class Loss(Protocol):
    def at(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its derivative in eta."""

    def curvature(self, eta: Floats, y: Floats) -> Floats:
        """The second derivative in each output."""

    def predict(self, eta: Floats) -> Floats:
        """The probability of each class, or the value in one column."""


class Squared:
    """(eta - y)^2 / 2."""

    def at(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        miss = eta - y
        return miss[:, 0] ** 2 / 2, miss

    def curvature(self, eta: Floats, y: Floats) -> Floats:
        return np.ones_like(eta)

    def predict(self, eta: Floats) -> Floats:
        return eta


def sigmoid(eta: Floats) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-np.maximum(eta, -700)))
    return probabilities


class Logistic:
    """log(1 + e^eta) - y eta."""

    def at(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        small = np.exp(-np.abs(eta))
        p = np.where(eta > 0, 1, small) / (1 + small)
        return (np.maximum(eta, 0) + np.log1p(small) - y * eta)[:, 0], p - y

    def curvature(self, eta: Floats, y: Floats) -> Floats:
        p = sigmoid(eta)
        return p * (1 - p)

    def predict(self, eta: Floats) -> Floats:
        p = sigmoid(eta)
        return np.hstack([1 - p, p])


class Softmax:
    """log(sum_k e^eta_k) - y . eta. Its outputs are coupled: the Hessian is diag(p) - p p'."""

    def at(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        shifted = eta - eta.max(axis=1, keepdims=True)
        odds = np.exp(shifted)
        total = odds @ np.ones(eta.shape[1])
        return np.log(total) - np.einsum("ik,ik->i", y, shifted), odds / total[:, None] - y

    def curvature(self, eta: Floats, y: Floats) -> Floats:
        probabilities = self.predict(eta)
        return probabilities * (1 - probabilities)

    def predict(self, eta: Floats) -> Floats:
        odds = np.exp(eta - eta.max(axis=1, keepdims=True))
        probabilities: Floats = odds / (odds @ np.ones(eta.shape[1]))[:, None]
        return probabilities


class SquaredHinge:
    """y max(0, 1 - eta)^2 + (1 - y) max(0, 1 + eta)^2, each class against the rest: the usual linear SVM."""

    def at(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        below, above = np.maximum(1 - eta, 0), np.maximum(1 + eta, 0)
        return (y * below**2 + (1 - y) * above**2).sum(axis=1), 2 * ((1 - y) * above - y * below)

    def curvature(self, eta: Floats, y: Floats) -> Floats:
        return 2 * (y * (eta < 1) + (1 - y) * (eta > -1))

    def predict(self, eta: Floats) -> Floats:
        # The loss is least at eta = 2p - 1. Beyond the margin it says nothing of p, so certainty is capped.
        probabilities = np.clip((eta + 1) / 2, 0.01, 0.99)
        return (
            np.hstack([1 - probabilities, probabilities])
            if eta.shape[1] == 1
            else probabilities / probabilities.sum(axis=1, keepdims=True)
        )


def loss_named(name: str, classes: int) -> Loss:
    if name == "linear":
        return Squared()
    if name == "svm":
        return SquaredHinge()
    return Logistic() if classes == 2 else Softmax()
