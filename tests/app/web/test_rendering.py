import pytest

from app.reports.templating import message, sentence
from app.web.fields import in_page_terms
from app.web.rendering import PAGES
from tests.app.store.samples import result, tiling
from tests.app.web.reading import text
from tiling.search.results import Candidate


def test_a_command_in_backticks_becomes_code_and_the_rest_stays_text():
    assert message("<b> & `run <i>`") == "&lt;b&gt; &amp; <code>run &lt;i&gt;</code>"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("no gain", "No gain."),
        ("config.json is not a profile", "config.json is not a profile."),
        ("down_proj is skipped.", "down_proj is skipped."),
        ("is it the same model?", "Is it the same model?"),
    ],
)
def test_a_sentence_leaves_names_as_they_are_written(written, shown):
    assert sentence(written) == shown


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("9.1 was assumed: see --cann", "9.1 was assumed: the form's “CANN release” sets this"),
        ("it ran on 24 cores, not 910B3: check --chip", "it ran on 24 cores, not 910B3: check “Chip”"),
        ("body.ranges.baseM.0: Input should be a number", "“Field ranges” should be a number"),
        (
            "run `tilewright pad --tp 8`, or raise --tp",
            "run `tilewright pad --tp 8`, or raise “Tensor parallel”",
        ),
        ("start it with --tensor-parallel-size 8", "start it with --tensor-parallel-size 8"),
    ],
)
def test_a_message_names_fields_and_leaves_commands_alone(written, shown):
    assert in_page_terms(written) == shown


@pytest.mark.parametrize(
    ("rival", "time_us", "reason"),
    [
        (tiling(64), 79.9, "as good as tied"),
        (tiling(64), 70, "does not hold in every case"),
        (tiling(208) | {"l2MTileCnt": 4}, 70, "could leave its output unwritten"),
    ],
)
def test_a_faster_candidate_that_was_not_chosen_says_why(rival, time_us, reason):
    chosen = result(208, 80)
    chosen.candidates.insert(0, Candidate(tiling=rival, time_us=time_us))
    shown = str(PAGES.get_template("comparison.html").module.candidates(chosen))
    assert "#1 #2 chosen" in text(shown)
    assert reason in text(shown).partition("#1 is listed before the chosen one")[2]
