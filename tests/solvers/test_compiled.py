"""The cache of compiled code is used when it is fresh, and only then."""

import os
import subprocess
import sys

HEAD = "from geostat_assess.solvers.compiled import compiled\n"
FILES = {
    "constants": "OFFSET = 100\n",
    "inner": HEAD + "@compiled\ndef inner(x):\n    return x + 1\n",
    "middle": HEAD + "from inner import inner\n@compiled\ndef middle(x):\n    return inner(x)\n",
    "outer": HEAD + "from constants import OFFSET\nfrom middle import middle\n"
    "@compiled\ndef outer(x):\n    return middle(x) + OFFSET\n",
}
PROGRAM = "from outer import outer; print(outer(1), len(outer.stats.cache_hits))"


def test_a_change_in_another_file_is_noticed(tmp_path):
    def answer_and_hits(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        command = [sys.executable, "-B", "-c", PROGRAM]
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=settings, text=True).split()

    assert answer_and_hits(**FILES) == ["102", "0"]
    assert answer_and_hits() == ["102", "1"]
    assert answer_and_hits(inner=FILES["inner"].replace("+ 1", "+ 2")) == ["103", "0"]
    assert answer_and_hits(constants="OFFSET = 200\n") == ["203", "0"]
