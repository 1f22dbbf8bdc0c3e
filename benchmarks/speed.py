"""Every speed benchmark, each in a process of its own: `make bench`. Run it on an idle machine."""

import subprocess
import sys

PARTS = "steps", "rules", "runs", "commands", "reading", "ledger", "deployment"

if __name__ == "__main__":
    failed = []
    for part in PARTS:
        print(f"# {part}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=False).returncode:
            failed.append(part)
    sys.exit(f"These failed, or missed a target that they check: {', '.join(failed)}" if failed else 0)
