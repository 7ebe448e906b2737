from app.web.rendering import _with_code


def test_a_command_in_backticks_becomes_code_and_the_rest_stays_text():
    assert _with_code("<b> & `run <i>`") == "&lt;b&gt; &amp; <code>run &lt;i&gt;</code>"
