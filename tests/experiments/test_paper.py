import json
import math

import numpy as np
import pytest

import semai_jax
from semai_jax import semantic
from semai_jax.cli import main
from semai_jax.dna.constraints import Biology, BiologyTally
from semai_jax.experiments.paper import measuring, plan
from semai_jax.experiments.paper.report import report, withstood
from semai_jax.images.datasets import sample_pictures


def test_the_plan_is_table_iii():
    models = plan.models(3, plan.RATES)
    assert len({model.name for model in models}) == len(models) == 25
    for model in models:
        config = model.config("", "", steps=10)
        config.validate()
        assert config.data.mode == "resize" and config.data.extract == (config.model == "semai")
        assert (config.codec.quantiser == "trellis") == (model.system == "trellis")
        assert config.channel.error_rate == (0 if model.system == "vaeu_qc" else 0.01)


@pytest.mark.parametrize(("target", "rate"), [(27.5, 0.025), (31, 0), (5, math.inf)])
def test_the_error_rate_withstood(target, rate):
    assert withstood([30 - 100 * r for r in plan.ERROR_RATES], target) == pytest.approx(rate)


def test_claims_about_subjects_are_not_judged_without_any():
    curve = [plan.Quality(30 - 100 * rate, 0.8, math.nan) for rate in plan.ERROR_RATES]
    measured = plan.Measurements(
        losses={},
        quality=curve[2],
        by_error_rate=curve,
        consensus=curve,
        biology=Biology.of([BiologyTally.of(np.tile(np.uint8([1, 2, 3, 4]), (2, 8)))]),
        composition=[0.25] * 4,
        parameters=1,
        seconds={"random": 1.0, "mrs": 1.0},
    )
    models = dict.fromkeys(plan.models(2, [0.25]), measured)
    direct = plan.DirectMeasurements(curve[:1], curve)
    text = report(plan.Results(1, 1, 1, 1, 2, [0.25], "cpu", 1, 1.0, models, direct))
    assert "nan" not in text and "| +2.61 | +0.00 ± 0.00 | No |" in text
    rows = [row for row in text.splitlines() if "subject's pixels" in row]
    assert [row.endswith("| Not measured | Not measured |") for row in rows] == [True, True]


@pytest.mark.parametrize("option", ["data", "test_data", "examples"])
def test_the_figures_are_not_written_among_the_pictures(tmp_path, option):
    folders = {"data": tmp_path / "elsewhere", option: tmp_path}
    with pytest.raises(semai_jax.UsageError, match="a later run would read"):
        semai_jax.reproduce(out=tmp_path / "out", **folders)


def test_a_small_reproduction(tmp_path, monkeypatch, capsys):
    def finder(pixels):
        return np.indices(pixels.shape[:2])[1] < pixels.shape[1] // 2

    def small(model, *arguments, full=plan.Model.config):
        config = full(model, *arguments)
        config.codec.tile_size, config.codec.strand_length, config.train.batch_size = 16, 32, 8
        return config

    finder.fingerprint = "left half"
    monkeypatch.setattr(semantic.SubjectFinder, "load", lambda: finder)
    monkeypatch.setattr(measuring, "finder_costs", lambda pixels: (1234, 0.5))
    monkeypatch.setattr(plan.Model, "config", small)
    monkeypatch.setattr(plan, "KEPT_READS", (4,))
    (data := tmp_path / "data").mkdir()
    for path in sample_pictures()[:2]:
        (data / path.name).write_bytes(path.read_bytes())
    out = tmp_path / "out"
    command = ["reproduce", str(data), f"--out={out}", "--seeds=1", "--rates=0.25"]
    assert main([*command, "--steps=3"]) == 0

    assert all((out / f"figure{n}.png").stat().st_size > 5000 for n in range(7, 13))
    results = json.loads((out / "results.json").read_text())
    models, fading = results["models"], [point[0] for point in results["direct"]["by_error_rate"]]
    assert fading[0] > models[plan.DJSCC.name]["quality"][0] + 3 and fading[0] >= fading[-1]
    assert models[plan.TRELLIS.name]["biology"]["strands_breaking_a_constraint"] == 0
    ours, theirs = (models[model.name]["quality"] for model in (plan.SEMAI, plan.DJSCC))
    assert f"| +2.61 | {ours[0] - theirs[0]:+.2f} |" in capsys.readouterr().out
    direct = semai_jax.evaluate(
        out / "runs" / plan.DJSCC.name, data, error_rate=0, subject_psnr=True
    )
    psnr, _, on_subject = models[plan.DJSCC.name]["by_error_rate"][0]
    assert any(
        (psnr, on_subject) == pytest.approx((p.psnr, p.subject_psnr), abs=0.01)
        for p in direct.pictures
    )
    assert main([*command, "--steps=3"]) == 1 and "already exists" in capsys.readouterr().err
    assert main([*command, "--steps=2", "--force"]) == 2
    assert "already at step 3" in capsys.readouterr().err
