"""Real processes on one folder, killed or racing."""

import random
import subprocess
import sys
import time

import fixfirst

WORKER = """
import sys, fixfirst
folder, way, rows = sys.argv[1], sys.argv[2], int(sys.argv[3])
loop = fixfirst.Loop.open(folder)

def say(word, batch):
    sys.stdout.write(" ".join([word, *map(str, batch)]) + "\\n")
    sys.stdout.flush()

def cleaner(batch):
    say("asked", batch["_row"])
    return batch.with_columns(age=batch["_row"] + 1000)

if way == "run":
    loop.run(cleaner, rows, batch_size=5, stop=False, progress=lambda status: say("saved", loop.verdicts()))
else:
    for _ in range(rows // 5):
        for row in cleaner(loop.next_batch(5)).iter_slices(1):
            loop.submit(row)
            say("saved", row["_row"])
"""


def worker(folder, way, rows):
    return subprocess.Popen([sys.executable, "-c", WORKER, folder, way, str(rows)], stdout=subprocess.PIPE, text=True)


def said(word, output):
    lines = [line.split() for line in output.splitlines(keepends=True) if line.endswith("\n")]
    return [int(row) for first, *rows in lines if first == word for row in rows]


def test_a_killed_process_keeps_every_acknowledged_answer_and_asks_for_none_again(start, tmp_path):
    start(dir=tmp_path)
    delays, acknowledged, answered = random.Random(0), set(), set()
    for way in ("submit", "run", "submit", "run"):
        with worker(tmp_path, way, 1500) as process:
            output = process.stdout.readline() + process.stdout.readline()
            time.sleep(delays.uniform(0, 0.15))
            process.kill()
            output += process.stdout.read()
        assert answered.isdisjoint(said("asked", output))
        acknowledged |= set(said("saved", output))
        answers = fixfirst.Loop.open(tmp_path).answers()
        answered = set(answers["_row"])
        assert acknowledged and acknowledged <= answered
        assert (answers["age"] == answers["_row"] + 1000).all()


def test_two_processes_get_different_rows_and_lose_nothing(start, tmp_path):
    loop = start(dir=tmp_path)
    processes = [worker(tmp_path, "submit", 60) for _ in range(2)]
    asked = [row for process in processes for row in said("asked", process.communicate()[0])]
    assert [process.returncode for process in processes] == [0, 0]
    assert len(asked) == len(set(asked)) == 120
    assert set(loop.verdicts()) == set(asked)  # a loop that was open all along sees it too
    assert loop.status().reviewed == 120


def test_the_saved_status_is_read_without_the_numerical_libraries(start, reviewer, tmp_path):
    loop = start(dir=tmp_path)
    loop.run(reviewer, budget=40)
    loop.next_batch(7)
    script = (
        "import sys, fixfirst.journal as journal; print(journal.saved_status(sys.argv[1]));"
        "assert not {'numpy', 'polars'} & sys.modules.keys()"
    )
    result = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == str(loop.status())
