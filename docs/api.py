"""Writes api.md from the docstrings of the public names: python docs/api.py."""

import annotationlib
import doctest
import inspect
import pkgutil
import re
from pathlib import Path

PAGE = Path(__file__).with_suffix(".md")
# In the order in which their examples run. A name with no module is in `fixfirst`.
TASKS = {
    "Starting": "Loop Loop.open Loop.schema Loop.source Loop.height Loop.dir read_table",
    "Reviewing": "Loop.next_batch Loop.suggestions Loop.submit Loop.undo Loop.outstanding Loop.rows Loop.run "
    "Loop.answers Loop.contradictions Loop.carry sheets.write_batch sheets.read_batch",
    "Several reviewers": "Loop.disagreements Loop.settle Loop.reviewers Loop.referred",
    "Progress": "Loop.status Status Loop.history",
    "Patterns": "Loop.patterns Pattern Loop.reject Loop.reconsider Loop.accept Loop.accepted_rules",
    "The cleaned table": "Loop.cleaned Loop.changes Loop.export Loop.export_changes Loop.report",
    "Models": "Loop.model Loop.pipeline Loop.predict Loop.repairer Loop.training_set",
    "New tables": "Loop.apply loop.Applied loop.Applied.counts loop.Applied.export loop.Applied.export_changes "
    "loop.Applied.report loop.Applied.review",
    "Rules": "Rules Rules.load Rules.parse Rules.suggest Rules.from_patterns Rules.check Rules.repair Rules.changes "
    "Rules.export Rules.save Rules.to_toml",
    "Your own front end": "Loop.cells Loop.values Loop.twins Loop.batches Loop.verdicts Loop.last_submitted "
    "Loop.decisions Loop.counts Loop.position Loop.protect Loop.account Loop.paused",
    "Errors and warnings": "FixfirstError TableError RuleError AnswerError WorkError AnswerWarning DriftWarning",
}
INTRODUCTION = """\
# API reference

`python docs/api.py` writes this page from the docstrings. For a first look, read [Python](python.md). The
[paper's strategies](paper.md#parameters), [`LanguageModel`](reviewers.md#a-language-model), [`serve`](reviewing.md) and
the protocols for [channels and strategies](extending.md) are on their own pages. Other names are not public.

The examples run in order, after this:

```python
import fixfirst
import fixfirst.sheets
from fixfirst import demo

columns = ["loan_id", "branch", "age", "income", "defaulted"]
dirty, truth = (table[columns] for table in demo.tables(rows=600))
new_rows = demo.tables(rows=600, seed=1)[0][columns]


def review(batch):
    return truth[batch["_row"]].with_columns(batch["_row"])
```"""


def entry(name: str) -> list[str]:
    named = pkgutil.resolve_name(f"fixfirst.{name}")
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(named))
    blocks = [f"### {name.removeprefix('loop.')}"]
    if inspect.isroutine(named) or name == "Loop":
        blocks.append(f"`{name.rpartition('.')[2]}{signature(named)}`")
    blocks.append(summary)
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            code = "".join(example.source for example in doctest.DocTestParser().get_examples(text))
            blocks.append(f"```python\n{code}```")
        elif title == "Returns":
            blocks += [f"Returns: {kind}. {meaning}" for kind, meaning in items(text)]
        else:
            lines = [f"| `{term}` | {meaning} |" for term, meaning in items(text)]
            blocks.append("\n".join([f"| {title.removesuffix('s')} | Meaning |", "|---|---|", *lines]))
    return blocks


def signature(function) -> str:
    """Without annotations, since the docstrings give the types in plainer words."""
    whole = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values() if each.name != "self"]
    return str(inspect.Signature(bare))


def items(section: str) -> list[tuple[str, str]]:
    """Each term of a numpy-style section, with its indented description on one line."""
    found = re.findall(r"(?m)^(\S.*)((?:\n +.*)+)", section)
    return [(term.replace(" : ", ": "), " ".join(meaning.split())) for term, meaning in found]


def page() -> str:
    blocks = [INTRODUCTION, " · ".join(f"[{task}](#{task.lower().replace(' ', '-')})" for task in TASKS)]
    for task, names in TASKS.items():
        blocks += [f"## {task}", *(block for name in names.split() for block in entry(name))]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
