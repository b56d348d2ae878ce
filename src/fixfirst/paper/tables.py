"""Table I, beside the paper's, and the same on balanced Adult; as Markdown."""

from collections.abc import Iterable, Sequence

from fixfirst.paper.methods import Result

PAPER_STEP_METHODS = ("activeclean", "activeclean-detector", "dirtiness")
PUBLISHED = {  # train and test accuracy
    "activeclean": "82.53% / 58.11%",
    "baseline-1": "85.93% / 58.95%",
    "baseline-2": "84.03% / 51.45%",
    "activeclean-detector": "82.63% / 57.95%",
    "dirtiness": "82.64% / 57.94%",
}
EARLY_ROWS = 1000
HARM = 0.5  # points of accuracy: about its standard error on the balanced test rows


def gap_closed(loss: float, methods: Result) -> float:
    """The share of the way from the test loss of no cleaning to that of all rows clean."""
    dirty, clean = (methods[name]["test_loss"] for name in ("no-cleaning", "all-clean"))
    return float((dirty - loss) / (dirty - clean))


def _cells(result: Result, methods: Result) -> list[str]:
    scores = [f"{result['train_accuracy']:.2%} / {result['test_accuracy']:.2%}", f"{result['test_loss']:.4f}"]
    scores.append(f"{gap_closed(result['test_loss'], methods):z.0%}")
    if "curve" not in result:
        return [*scores, "", "", ""]
    early = [point for point in result["curve"] if point["rows"] <= EARLY_ROWS][-1]
    counts = (f"{result[name]:,}" for name in ("rows_cleaned", "missed_dirty_rows"))
    return [*scores, f"{gap_closed(early['test_loss'], methods):z.0%}", *counts]


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = [[line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:], strict=False)] for line in lines]
    padded.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _facts(data: Result) -> str:
    dirty, faulty = (data[name] / data["train_rows"] for name in ("dirty_rows", "faulty_rows"))
    return (
        f"The cleaner changes {data['dirty_rows']:,} of {data['train_rows']:,} training rows ({dirty:.0%}); with the "
        f"faults that no rule sees, {faulty:.0%} are dirty. The commonest class is {data['majority_accuracy']:.1%} of "
        f"the {data['test_rows']:,} test rows."
    )


def _verdict(results: Result) -> str:
    """The paper predicts that the detector's false positives will cost accuracy once the classes are balanced."""
    lines = ["Do the detector's false positives hurt? Against `dirtiness`, which misses no row:", ""]
    for title, study in (("Adult", results), ("Balanced Adult", results["balanced"])):
        for name in ("activeclean-detector", "activeclean-detector-0.5"):
            detector, thorough = study["methods"][name], study["methods"]["dirtiness"]
            points = 100 * (detector["test_accuracy"] - thorough["test_accuracy"])
            loss = detector["test_loss"] / thorough["test_loss"] - 1
            answer = "yes" if points <= -HARM else f"not by {HARM} points"
            lines.append(f"- {title}, {name}: {answer} ({points:+z.2f} points of accuracy, {loss:+z.1%} in loss).")
    return "\n".join(lines)


def table_1(results: Result) -> str:
    header = ["Train / test", "Loss", "Gap", f"At {EARLY_ROWS:,}", "Cleaned", "Missed"]
    methods, balanced = results["methods"], results["balanced"]["methods"]
    ours = [[name, PUBLISHED.get(name, ""), *_cells(result, methods)] for name, result in methods.items()]
    slow = [[name, *_cells(result, methods)] for name, result in results["paper_step"].items()]
    even = [[name, *_cells(result, balanced)] for name, result in balanced.items()]
    parts = [
        "# Table I",
        "Accuracy and test log loss. Gap: how much of the way from the loss of no-cleaning to that of all-clean a "
        f"method goes, in the end and at {EARLY_ROWS:,} rows. Missed: dirty rows that are left. `learned` has "
        "splines where the others are linear, so it starts ahead, and its gap does not measure cleaning.",
        _facts(results["data"]),
        _markdown(["Method", "Paper", *header], ours),
        "## With the paper's step of 0.001",
        _markdown(["Method", *header], slow),
        "## Balanced Adult",
        _facts(results["balanced"]["data"]),
        _markdown(["Method", *header], even),
        _verdict(results),
    ]
    return "\n\n".join(parts) + "\n"
