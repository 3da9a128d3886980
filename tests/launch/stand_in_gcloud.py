"""A `gcloud` with a pod of two workers, which are folders in $POD. It reaches no network.

It accepts only what the reference of `gcloud compute tpus tpu-vm` lists. $POD/states has the
states that the next checks find a running pod in. $POD/ACTION.errors has a line for each time that
the action fails. The bucket holds what $POD/bucket lists.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

POD = Path(os.environ["POD"])
STATE, WORKERS = POD / "state", [POD / "worker0", POD / "worker1"]


def parse():
    assert sys.argv[1:4] == ["compute", "tpus", "tpu-vm"]
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(dest="action", required=True)
    for name, positionals, required, values, switches in (
        ("create", ["tpu"], ["version"], ["accelerator-type"], ["spot", "preemptible", "async"]),
        ("delete", ["tpu"], [], [], ["async"]),
        ("list", [], [], ["filter"], []),
        ("ssh", ["tpu"], [], ["worker", "command"], ["internal-ip"]),
        ("scp", ["source", "destination"], [], ["worker"], ["recurse", "compress"]),
    ):
        command = commands.add_parser(name, allow_abbrev=False)
        for positional in positionals:
            command.add_argument(positional)
        for flag in ["zone", *required, *values, "project", "format"]:
            command.add_argument(f"--{flag}", required=flag in ("zone", *required))
        for flag in [*switches, "quiet"]:
            command.add_argument(f"--{flag}", action="store_true")
    return parser.parse_args(sys.argv[4:])


def next_line(path):
    line, _, rest = (path.read_text() if path.exists() else "").partition("\n")
    path.write_text(rest)
    return line


def main():
    if sys.argv[1:3] == ["storage", "ls"]:
        sys.exit(sys.argv[3] not in (POD / "bucket").read_text().splitlines())
    args = parse()
    with (POD / "calls").open("a") as calls:
        print(args.action, file=calls)
    if error := next_line(POD / f"{args.action}.errors"):
        sys.exit(f"ERROR: (gcloud.compute.tpus.tpu-vm.{args.action}) {error}")
    if args.action == "list":
        assert args.format == "value(name.basename(),state)"
        print("pod-2\tREADY")
        if STATE.exists():
            if (WORKERS[0] / "semai/lock").exists() and (state := next_line(POD / "states")):
                STATE.write_text(state)
            print(f"pod\t{STATE.read_text()}")
    elif args.action == "create":
        for worker in WORKERS:
            worker.mkdir()
        STATE.write_text("READY")
    elif args.action == "delete":
        assert args.quiet, "gcloud would ask for confirmation"
        for number, path in enumerate([*WORKERS, STATE]):
            path.rename(POD / f"deleted-{os.getpid()}-{number}")
    else:
        assert STATE.read_text() == "READY"
        for worker in WORKERS if args.worker == "all" else [WORKERS[int(args.worker or 0)]]:
            if args.action == "scp":
                assert args.destination == "pod:"
                shutil.copy(args.source, worker)
            else:
                subprocess.run(["bash", "-c", args.command], cwd=worker, check=True)


main()
