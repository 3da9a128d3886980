import json

import pytest

from semai_jax.errors import InputError, UsageError
from semai_jax.pool.simulation.profiles import PROFILES, load_profile

RUN = {"substitution_rate": 0.01, "insertion_rate": 0, "deletion_rate": 0.03, "spread": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_run_is_a_profile_however_it_was_saved(tmp_path, encoding):
    more = {"dropout": 0.02, "coverage": None, "usable_share": 0.8, "missing_oligos": ["é"]}
    path = tmp_path / "run.json"
    path.write_text(json.dumps(RUN | more, indent=1), encoding, newline="\r\n")
    profile = load_profile(path)
    assert (profile.error_rate, profile.mix, profile.spread) == (0.04, (0.01, 0, 0.03), 1)
    assert (profile.dropout, profile.coverage, profile.usable_share) == (0.02, 20 / 0.98, 0.8)


def test_a_name_may_be_in_capitals_but_not_misspelt():
    assert load_profile("Illumina") is PROFILES["illumina"]
    with pytest.raises(UsageError, match="no profile 'ilumina'; use paper, illumina"):
        load_profile("ilumina")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<html>", "line 1 is not JSON"),
        ("[1]", "not a run's figures"),
        (json.dumps(RUN | {"spread": None}), "gives no spread"),
        (json.dumps(RUN | {"spread": "1"}), 'spread must be a number, 0 or more, not "1"'),
        (json.dumps(RUN | {"spread": float("nan")}), "not NaN"),
        (json.dumps(RUN | {"insertion_rate": -0.01}), "insertion_rate must be a number"),
        (json.dumps(RUN | {"deletion_rate": 3}), "error rate must be a fraction"),
        (json.dumps(RUN | {"usable_share": 0}), "usable share must be above 0"),
    ],
)
def test_a_bad_run_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=f"run.json.*{message}"):
        load_profile(tmp_path / "run.json")


def test_a_run_of_fragments_is_not_taken_for_whole_reads_in_silence(tmp_path, caplog):
    (tmp_path / "run.json").write_text(json.dumps(RUN | {"fragment_share": 0.6}))
    load_profile(tmp_path / "run.json")
    assert "60% of the reads" in caplog.text
