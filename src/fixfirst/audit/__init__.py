"""The random draws, the correction they allow, intervals and stop advice."""
