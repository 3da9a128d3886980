"""Every model's training step on the CPU, in several Python environments side by side.

python benchmarks/cpu_steps.py PYTHON... [--configs NAME[:VARIANT]...] [--rounds N]

Each PYTHON has its own semai_jax, such as a release and a checkout. A machine's speed wanders, so
they take short turns, and a ratio is the median over those turns. One process can also be a tenth
slower than the next, so each round starts new ones. Name one PYTHON twice to see the noise.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

GANS = [f"origami_gan:{kind}" for kind in ("dcgan", "wgan", "hingegan", "projgan", "layout")]
CONFIGS = ["semai", "djscc", "vaeu_qc", "restorer", "asi", *GANS, "origami_reader"]
TURNS, TURN_SECONDS = 5, 0.25


def serve(name):
    """For each line of input, prints a step's milliseconds by the clock and in processor time."""
    from semai_jax import runtime

    runtime.keep_freed_memory()
    from steps import get_config, jax_step, small_task

    config = get_config(name)
    step = jax_step(small_task(config), config)
    for _ in sys.stdin:
        step()  # The other process has emptied the processor's caches.
        count, clock, processor = 0, time.perf_counter(), time.process_time()
        while time.perf_counter() - clock < TURN_SECONDS:
            step()
            count += 1
        spent = time.perf_counter() - clock, time.process_time() - processor
        print(*(1000 * seconds / count for seconds in spent), flush=True)


def measure(pythons, name, cache):
    """[TURNS, pythons, 2] milliseconds."""

    def take_turn(worker):
        print(file=worker.stdin, flush=True)
        return [float(word) for word in worker.stdout.readline().split()]

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_COMPILATION_CACHE_DIR": cache}
    with contextlib.ExitStack() as stack:
        commands = [[python, __file__, "--serve", name] for python in pythons]
        workers = [
            stack.enter_context(subprocess.Popen(c, env=settings, **pipes)) for c in commands
        ]
        times = [[take_turn(worker) for worker in workers] for _ in range(TURNS + 1)]
    return np.array(times[1:])  # In the first turn they compile.


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pythons", nargs="*", default=[sys.executable])
    parser.add_argument("--configs", nargs="+", default=CONFIGS)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve)

    print("Config                 Clock, ms  Ratio  Processor, ms  Ratio  Python")
    for name in options.configs:
        with tempfile.TemporaryDirectory() as cache:
            times = np.vstack(
                [measure(options.pythons, name, cache) for _ in range(options.rounds)]
            )
        medians, ratios = np.median(times, 0), np.median(times / times[:, :1], 0)
        for python, median, ratio in zip(options.pythons, medians, ratios, strict=True):
            figures = f"{median[0]:9.1f} {ratio[0]:6.2f} {median[1]:14.1f} {ratio[1]:6.2f}"
            print(f"{name:22} {figures}  {python}", flush=True)


if __name__ == "__main__":
    main()
