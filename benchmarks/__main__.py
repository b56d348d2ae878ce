"""Measure the model's quality, and time each feature, beside peers in the same run and with the same threads.

    python -m benchmarks                                    quality, then every timing
    python -m benchmarks quality                            loss against rows reviewed; draws docs/images/loss.png
    python -m benchmarks first-batch round --tables 35k 1m  some timings
    python -m benchmarks --tables 1k                        a quick try of every timing

A table is one of 1k, 35k, 1m, 5m, 10m, wide, levels and classes; a number of rows; or both, as in wide:2000.
Timings go to results.json and results.md. Those of an earlier run stay there until they are measured again.
"""

import argparse
import ast
import os
from pathlib import Path

from benchmarks import results

SHAPES = ("wide", "levels", "classes")
BENCHMARKS = {  # the function, and the tables that it runs on by default
    "first-batch": ("goals:first_batch", ("1k", "35k", "1m", *SHAPES)),
    "round": ("goals:rounds", ("1k", "35k", "1m", *SHAPES)),
    "fit": ("goals:fit", ("1k", "35k", "1m", *SHAPES)),
    "rules": ("goals:rules_check", ("35k", "5m")),
    "impute": ("goals:imputation", ("1k", "35k")),
    "startup": ("goals:startup", ("35k",)),
    "batch-files": ("goals:by_file", ("35k",)),
    "trees": ("options:trees", ("1k", "35k", "1m")),
    "groups": ("options:groups", ("1k", "35k", "1m")),
    "opinions": ("options:opinions", ("1k", "35k", "1m")),
    "apply": ("options:applying", ("1k", "35k", "1m")),
    "texts": ("options:texts", ("5000",)),
    "database": ("postgres:reading", ("1m",)),
    "scale": ("scale:scale", ("10m",)),
    "strategies": ("features:strategies", ("35k", "1m")),
    "python": ("features:through_python", ("1k", "35k", "1m", *SHAPES)),
    "command": ("features:through_command", ("1k", "35k", "1m")),
    "page": ("served:through_page", ("1k", "35k", "1m")),
}
NAMES = ("quality", *BENCHMARKS)
SCRIPTS = ("quality", "dirtied", "drift", "new_rows", "reviewers", "tidying", "cluster", "page")
SCRIPTS_ON_OWN_DATA = ("pairs", "scenarios", "trees", "embeddings")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


def _listed(scripts: tuple[str, ...]) -> str:
    """With the first line of each one's docstring, which is read without importing its libraries."""
    sources = {name: Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8") for name in scripts}
    return "".join(f"  {name:12}{ast.get_docstring(ast.parse(s)).splitlines()[0]}\n" for name, s in sources.items())


def main() -> int:
    epilog = (
        f"Scripts with options of their own, run as `python -m benchmarks.NAME`:\n{_listed(SCRIPTS)}\n"
        f"These need tables, or a scorer, that are not in the repository:\n{_listed(SCRIPTS_ON_OWN_DATA)}"
    )
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(NAMES)}")
    parser.add_argument("--tables", nargs="+", metavar="TABLE", help="default: each benchmark's own")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for every library, ours and the peers'")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    options = parser.parse_args()
    # Before any numerical library is imported. Each measurement's process inherits them.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(options.threads)))
    from benchmarks.generated import TABLES, table_named
    from benchmarks.isolated import measure

    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(NAMES)}")
    try:
        list(map(table_named, options.tables or ()))
    except KeyError as error:
        parser.error(f"there is no table {error}; choose from {', '.join(TABLES)}, or give a number of rows")
    failed, names = False, options.names or (BENCHMARKS if options.tables else NAMES)
    if "quality" in names:
        from benchmarks import quality

        quality.run(options.out)
    for name in (timings := [name for name in names if name in BENCHMARKS]):
        function, tables = BENCHMARKS[name]
        for table in options.tables or tables:
            figures, error = measure(f"benchmarks.{function}", table_named(table))
            print(results.save(options.out, name, table, options.threads, figures, error), flush=True)
            failed |= error is not None
    if timings:
        print(f"Wrote results.json and results.md in {options.out}.")
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
