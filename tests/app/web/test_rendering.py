import pytest

from app.reports.templating import message
from app.web.fields import in_page_terms


def test_a_command_in_backticks_becomes_code_and_the_rest_stays_text():
    assert message("<b> & `run <i>`") == "&lt;b&gt; &amp; <code>run &lt;i&gt;</code>"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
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
