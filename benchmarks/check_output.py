"""How the time to read and compare a check's output grows: ten times the lines, as a multiple.

python benchmarks/check_output.py
"""

import tempfile
import time
from pathlib import Path

from conductor_md.verify.findings import compare
from conductor_md.verify.output.report import read_report

FORMS = {
    "complaints about one file": ("a.py:{0}:1: E501 Line too long ({0} > 88)", 500),
    "failed tests": ("FAILED a.py::test[{0}] - no", 500),
    "tests of one name": ("  ● same", 500),
    "long lines in no known form": ("a:1" * 160 + "{0}", 100),
}


def seconds(root: Path, form: str, count: int) -> float:
    (root / "a.py").write_text("".join(f"x{row} = 1\n" for row in range(count)))
    output = "\n".join(form.format(row + 1) for row in range(count))
    started = time.process_time()
    compare(read_report(output, 1, root), read_report(output, 1, root), {}, runs_tests=False)
    return time.process_time() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, (form, count) in FORMS.items():
            few, many = (min(seconds(Path(scratch), form, n) for _ in range(3)) for n in (count, 10 * count))
            print(f"{name:30}{many / few:5.1f}x")
