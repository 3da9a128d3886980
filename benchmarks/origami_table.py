"""The origami paper's Table 1 with equal sizes and tuning, and what holds ProjGAN back.

python benchmarks/origami_table.py FOLDER [table] [causes] [shipped] [--jobs N]

table    trains each plain config under every entry of TUNINGS, at equal sizes and without our
         additions. Each GAN's best is scored, and trained and scored once more with grain.
causes   changes one thing at a time in the plain ProjGAN without additions.
shipped  scores the shipped generators, and composed images for the floor.

Choices and causes rest on a trial: 2,000 images against as many composed ones. A score is of 10,000
others against 10,000 other composed ones. The same command resumes. FOLDER/sheet.png has samples.
"""

import argparse
import json
import logging
import operator
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The jobs share a GPU.

import jax
import numpy as np
from filelock import FileLock
from matplotlib.figure import Figure

import semai_jax
from semai_jax import runtime
from semai_jax.configs.origami_gan import get_config
from semai_jax.experiments.origami_data import TRAIN_SEED
from semai_jax.experiments.origami_gan import Audit, inspect
from semai_jax.images.datasets import list_pictures
from semai_jax.origami import folders
from semai_jax.origami.composer import composed
from semai_jax.origami.gans import PAPER_KINDS
from semai_jax.origami.inception import Inception
from semai_jax.origami.micrographs import DotSettings, sheet
from semai_jax.origami.scores import Distance, features_of

DOTS = DotSettings()
NEIGHBOURS = 1000
NO_ADDITIONS = {"gan.grain": False, "gan.marks": False}
# These give DCGAN's and WGAN's networks as many parameters as the other two have.
NARROWER = {"gan.generator_features": 11, "gan.discriminator_features": 21}
TUNINGS = [("adam", 2e-4), ("adam", 1e-3), ("muon", 1e-3), ("muon", 4e-3)]
CAUSES = {
    "no change": {},
    "three times as wide": {"gan.generator_features": 96, "gan.discriminator_features": 96},
    "four times the steps": {"train.steps": 24_000},
    "Adam": {"train.optimizer": "adam", "train.learning_rate": 1e-3},
    "grain": {"gan.grain": True},
    "marks": {"gan.marks": True},
    "grain and marks": {"gan.grain": True, "gan.marks": True},
}


class Exam(NamedTuple):
    name: str
    images: int
    seed: int
    reference_seed: int


TRIAL, SCORE = Exam("trial", 2000, 11, 7), Exam("score", 10_000, 0, 1)


class Model(NamedTuple):
    name: str
    variant: str | None = None  # Of the config. None for shipped weights, and for "composed".
    changes: dict | None = None

    def config(self):
        config = get_config(self.variant)
        for setting, value in self.changes.items():
            section, name = setting.split(".")
            setattr(getattr(config, section), name, value)
        return config


def start_job():
    runtime.cache_compilations()
    runtime.keep_freed_memory()
    logging.disable(logging.WARNING)


def features(images, folder):
    """Through files, as `semai origami score` takes them."""
    if not folder.exists():
        folders.write(images, folder, force=False, inputs=[])
    return features_of(list_pictures(folder), Inception())


def reference(folder, exam):
    file = folder / f"reference-{exam.name}.npy"
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            images = composed([], DOTS, exam.images, exam.reference_seed)
            np.save(file, features(images, folder / "images" / exam.name / "reference"))
    return np.load(file)


def train(folder, model):
    workdir = folder / "runs" / model.name
    if model.variant is not None and not (workdir / "evaluation.json").exists():
        semai_jax.train_and_evaluate(model.config(), workdir)
    return model.name if model.variant is None else workdir


def examine(folder, model, exam):
    """The model's figures. It is trained first, if need be."""
    file = folder / "results" / f"{model.name}.{exam.name}.json"
    if file.exists():
        return json.loads(file.read_text())
    figures = {}
    if model.name == "composed":
        images = composed([], DOTS, exam.images, seed=2).kept()
    else:
        generator = semai_jax.restore(train(folder, model))
        images = generator.images(exam.images, exam.seed).kept()
        sizes = map(operator.attrgetter("size"), jax.tree.leaves(generator.variables["params"]))
        figures["parameters"] = sum(sizes)
    found = features(images, folder / "images" / exam.name / model.name)
    distance, drawn = Distance.between(found, reference(folder, exam)), images.head(exam.images)
    figures |= {"fid": distance.fid, "kid": distance.kid, "kid_error": distance.kid_error}
    figures |= counting(drawn)
    if exam == SCORE:
        figures |= novelty(drawn.pixels[:NEIGHBOURS])
        np.save(file.with_suffix(".npy"), drawn.pixels[:10])
    file.write_text(json.dumps(figures))
    return figures


def counting(drawn):
    findings = inspect(drawn, DOTS)
    right, found = Audit.of(findings).labels_right, np.array([count for count, _ in findings])
    shares = np.bincount(found.clip(max=11), minlength=12) / len(found)
    figures = {"showing 0 to 10 dots, and more": shares.tolist()}
    if right is not None:
        by_class = [np.mean(found[drawn.counts == dots] == dots) for dots in DOTS.classes]
        figures |= {"labels right": right, "class n showing n": by_class}
    return figures


def novelty(pixels):
    """The median and the least distance to a training image, and to another of its own."""
    count = get_config().data.count
    training = composed([], DOTS, count, TRAIN_SEED).head(count).pixels
    distances = {
        "nearest training image": nearest(pixels, training),
        "nearest of its own": nearest(pixels, pixels, among_themselves=True),
    }
    return {name: [float(np.median(each)), float(each.min())] for name, each in distances.items()}


def nearest(images, others, among_themselves=False):
    """Each image's RMS distance in grey levels to the nearest of `others`, at a third of the size.

    Shrinking takes out the grain, which alone would make a copy look new.
    """
    a, b = (
        pixels.reshape(-1, 30, 3, 45, 3).mean((2, 4), np.float32).reshape(len(pixels), -1) - 128
        for pixels in (images, others)
    )
    squares = (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T
    if among_themselves:
        np.fill_diagonal(squares, np.inf)
    return np.sqrt(squares.min(1).clip(0) / a.shape[1])


def tuned(kind):
    for optimizer, rate in TUNINGS:
        tuning = {"train.optimizer": optimizer, "train.learning_rate": rate}
        sizes = {} if get_config(kind).gan.hinge else NARROWER
        yield Model(f"{kind}, {optimizer} at {rate}", kind, NO_ADDITIONS | sizes | tuning)


def save_sheet(folder, models):
    figure = Figure((11, 0.78 * len(models)), layout="constrained")
    for model, (panel,) in zip(models, figure.subplots(len(models), squeeze=False), strict=True):
        samples = np.load(folder / "results" / f"{model.name}.{SCORE.name}.npy")
        panel.imshow(sheet(samples, 10), interpolation="none")
        panel.set(xticks=[], yticks=[])
        label = model.name.partition(",")[0] + ("\nwith grain" if "grain" in model.name else "")
        panel.set_ylabel(label, rotation=0, ha="right", va="center")
    figure.savefig(folder / "sheet.png", dpi=135, bbox_inches="tight")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", choices=["table", "causes", "shipped"])
    parser.add_argument("--jobs", type=int, default=1, help="models to train side by side")
    args = parser.parse_args()
    folder, parts = args.folder, args.parts or ["table", "causes", "shipped"]
    (folder / "results").mkdir(parents=True, exist_ok=True)

    with ProcessPoolExecutor(args.jobs, initializer=start_job) as pool:
        jobs, scored = {}, []

        def submit(model, exam):
            jobs[model.name, exam.name] = pool.submit(examine, folder, model, exam)
            if exam == SCORE:
                scored.append(model)

        for exam in TRIAL, SCORE:
            pool.submit(reference, folder, exam)
        kinds = PAPER_KINDS if "table" in parts else ()
        for kind in kinds:
            for model in tuned(kind):
                submit(model, TRIAL)
        for name, changes in CAUSES.items() if "causes" in parts else ():
            submit(Model(name, "projgan", NO_ADDITIONS | changes), TRIAL)
        for name in ("composed", "origami_projgan", "origami_generator") * ("shipped" in parts):
            submit(Model(name), SCORE)
        for kind in kinds:
            best = min(tuned(kind), key=lambda model: jobs[model.name, TRIAL.name].result()["fid"])
            submit(best, SCORE)
            grainy = best.changes | {"gan.grain": True}
            submit(Model(f"{best.name}, with grain", best.variant, grainy), SCORE)
        for (name, exam), job in jobs.items():
            print(f"{name} ({exam})")
            for key, value in job.result().items():
                print(f"  {key}:", *(f"{each:.6g}" for each in np.ravel(value)), flush=True)
    if scored:
        save_sheet(folder, scored)


if __name__ == "__main__":
    main()
