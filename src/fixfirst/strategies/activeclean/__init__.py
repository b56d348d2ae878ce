"""ActiveClean (Krishnan et al., 2016) and its extension by Mody, Shukla and Srivastava.

All four strategies start from the model of the dirty table and take one gradient step for each cleaned batch. They
differ only in which rows they hand out.
"""

from fixfirst.strategies.activeclean.parameters import ActiveClean, ActiveCleanDetector, ActiveCleanGradient, Dirtiness

__all__ = ["ActiveClean", "ActiveCleanDetector", "ActiveCleanGradient", "Dirtiness"]
