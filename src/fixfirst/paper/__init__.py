"""The experiments of Mody, Shukla and Srivastava on UCI Adult, run through fixfirst's public names."""

from fixfirst.paper.experiment import reproduce

__all__ = ["reproduce"]
