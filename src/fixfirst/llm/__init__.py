"""A language model as a reviewer, through any server that speaks OpenAI's chat completions. Needs `fixfirst[llm]`."""

from fixfirst.llm.asking import Outcome
from fixfirst.llm.reviewer import LanguageModel

__all__ = ["LanguageModel", "Outcome"]
