"""Measures the memory growth of a trainer worker over 200 random trials of each default space."""

import hashlib
import json
import re
import subprocess
from pathlib import Path

from tools.bench.common import BIN_DIRECTORY, get_simulated_table, print_table, sample_default_space
from tools.bench.paper_settings import PAPER_SETTINGS


def measure_memory_growth(model: str) -> list[str]:
    """Drives `lehr-train` directly, to read its resident memory after each one-epoch trial."""
    table = Path(get_simulated_table())
    checksums = {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in table.parent.iterdir()
    }
    # Raw windows need no feature memory, so a larger hop only shortens the benchmark.
    hop_override = {} if model == "wpt_cnn" else {"hop": 4096}
    trainer = {"model": model, "data": {"recordings": str(table)}} | hop_override
    resident_mib = []
    with subprocess.Popen(
        BIN_DIRECTORY / "lehr-train",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    ) as worker:
        assert worker.stdout
        setup = {"study": "memory", "trainer": trainer, "checksums": checksums}
        print(json.dumps({"setup": setup}), file=worker.stdin)
        for trial, params in enumerate(sample_default_space(model, 200)):
            request = {"trial": trial, "seed": trial, "params": params | {"epochs": 1}}
            print(
                json.dumps(request), json.dumps({"action": "continue"}), sep="\n", file=worker.stdin
            )
            assert '"step"' in worker.stdout.readline()
            assert '"done"' in worker.stdout.readline()
            status = Path(f"/proc/{worker.pid}/status").read_text()
            resident_mib.append(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024)
    early_mib, final_mib = resident_mib[19], resident_mib[199]
    return [model, f"{early_mib:.1f}", f"{final_mib:.1f}", f"{final_mib / early_mib - 1:+.0%}"]


if __name__ == "__main__":
    header = ["space", "after 20 trials", "after 200 trials", "change"]
    rows = map(measure_memory_growth, PAPER_SETTINGS)
    print_table("Resident memory of a worker in MiB", header, rows)
