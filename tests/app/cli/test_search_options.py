"""`tune --tiling`, `--sampler` and `--study`."""

import json

import optuna
import pytest

from app.api.routes.jobs import JobRequest

TUNE = "tune", "512x256x1024", "--chip", "910B3", "--budget", 40, "--workers", 1
CATLASS = *TUNE, "--op", "CatlassMatmul"


def result_of(done):
    [result] = json.loads(done.stdout)["results"]
    return result


def test_the_users_tiling_is_the_one_to_beat(tilewright):
    own = "--tiling", "l1M=16,l1N=32"
    stock, beaten = (result_of(tilewright(*CATLASS, "--json", *more)) for more in ((), own))
    timed = result_of(tilewright("simulate", *TUNE[1:4], "--op", "CatlassMatmul", *own, "--json"))
    assert (beaten["default"]["tiling"], beaten["default"]["time_us"]) == (timed["tiling"], timed["time_us"])
    assert beaten["speedup"] == timed["time_us"] / beaten["best"]["time_us"]
    assert (beaten["verdict"], beaten["stock"]["time_us"]) == ("faster", stock["default"]["time_us"])
    assert "yours us" in tilewright(*CATLASS, *own).stdout


def test_beating_a_poor_tiling_earns_no_record_that_the_default_matches(tilewright, tmp_path):
    options = "--tiling", "baseM=16,baseN=16", "--margin", 3, "--experimental", "--out", "out", "--json"
    result = result_of(tilewright(*TUNE, *options))
    assert result["speedup"] > 4 > result["stock"]["time_us"] / result["best"]["time_us"]
    assert result["verdict"] == "keep_default" and "use no record" in result["reason"]
    assert not list((tmp_path / "out").rglob("*runtime_kb.json"))


@pytest.mark.parametrize(("tiling", "named"), [("baseM=512,baseN=512", "illegal"), ("l1M=16", "l1M")])
def test_a_faulty_tiling_is_refused_by_name(tilewright, tiling, named):
    done = tilewright(*TUNE, "--tiling", tiling, status=1)
    assert named in done.stdout + done.stderr


def test_studies_are_kept_once_and_change_no_result(tilewright, tmp_path):
    url = f"sqlite:///{tmp_path}/studies.db"
    plain = result_of(tilewright(*CATLASS, "--json"))
    counts = []
    for _ in range(2):
        assert result_of(tilewright(*CATLASS, "--json", "--study", url)) == plain
        [name] = optuna.get_all_study_names(url)
        study = optuna.load_study(study_name=name, storage=url)
        counts.append(len(study.trials))
    assert counts[0] == counts[1] > 1
    assert study.best_value == plain["progress"][-1][1]
    assert study.best_trial.user_attrs["tiling"] in [found["tiling"] for found in plain["candidates"]]


def test_the_registry_is_no_place_for_studies(tilewright):
    assert "untouched" in tilewright(*TUNE, "--db", "one.db", "--study", "one.db", status=1).stderr


def test_the_api_takes_no_study():
    with pytest.raises(ValueError, match="study"):
        JobRequest(chip="910B3", problems=[{"m": 1, "n": 1, "k": 1}], study="sqlite:///studies.db")


def test_the_report_counts_the_tilings_of_any_sampler(tilewright):
    result = result_of(tilewright(*TUNE, "--sampler", "random", "--json"))
    assert 0 < result["tilings_tried"] <= 40
    counts = f"Tried {result['tilings_tried']} tilings, and rejected {result['tilings_rejected']} more"
    assert counts in tilewright(*TUNE, "--sampler", "random").stdout
