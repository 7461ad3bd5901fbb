"""Runs the benchmarks, and rewrites their rows of the table in docs/figures.md. All of them take about three hours.

python benchmarks/figures.py                              # everything
python benchmarks/figures.py speed "training replay"      # a whole script, and one part of another
"""

import subprocess
import sys
from itertools import groupby
from pathlib import Path

HERE = Path(__file__).absolute().parent
PAGE = HERE.parent / "docs" / "figures.md"


def part_of(line):
    """The script and part that made a row; None for any other line."""
    return line.split("`")[1] if line.startswith("| `") else None


def with_rows(lines, part, rows):
    """The rows take the place of that part's old ones. A new part goes last among its script's, or in the table."""
    parts = [part_of(line) for line in lines]
    if part in parts:
        at = parts.index(part)
    else:
        table = [index for index, each in enumerate(parts) if each]
        at = 1 + max([index for index in table if parts[index].split()[0] == part.split()[0]] or table)
    return lines[:at] + rows + [line for line in lines[at:] if part_of(line) != part]


def measure(script, *parts):
    rows = []
    with subprocess.Popen(
        [sys.executable, HERE / f"{script}.py", *parts], stdout=subprocess.PIPE, text=True
    ) as running:
        for line in running.stdout:
            print(line, end="", flush=True)
            rows += [line.rstrip()] if part_of(line) else []
    finished = [(part, list(own)) for part, own in groupby(rows, part_of)]
    # After a failure, the last part may lack some of its rows.
    for part, own in finished[:-1] if running.returncode else finished:
        PAGE.write_text("\n".join(with_rows(PAGE.read_text("utf-8").splitlines(), part, own)) + "\n", "utf-8")
    return running.returncode


if __name__ == "__main__":
    every = dict.fromkeys(part.split()[0] for part in map(part_of, PAGE.read_text("utf-8").splitlines()) if part)
    failed = [wanted for wanted in sys.argv[1:] or every if measure(*wanted.split())]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
