import json
import textwrap

import pytest

from simulator import TilewrightError
from tests.tiling.workloads.models.samples import DENSE, layers
from tiling.errors import InputError

MINE = DENSE | {"model_type": "mine"}


def family(n="2 * split(hidden_size)", more=""):
    return f"""
[[blocks.adapter]]
name = "adapter"
n = {json.dumps(n)}
k = "hidden_size"
count = 3

[[families]]
model_types = ["mine"]
blocks = ["adapter", "head"]
{more}
"""


def test_the_lines_in_the_refusal_add_the_family(tilewright, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(MINE | {"architectures": ["OursForCausalLM"]}))
    refusal = tilewright("shapes", "config.json", status=1).stderr
    assert "--family" in refusal
    (tmp_path / "mine.toml").write_text(textwrap.dedent("\n".join(refusal.splitlines()[1:4])), "utf-8-sig")
    assert "32x3072x512" in tilewright("shapes", "config.json", "--family", "mine.toml").stdout


def test_a_family_with_blocks_of_its_own(model):
    assert layers(model(MINE, family=family(), tp=4)) == {
        "adapter": ("7x256x512 bf16 NT", 3),
        "lm_head": ("7x256x512 bf16 NT", 1),
    }
    with pytest.raises(InputError, match="'mine' is unknown"):
        model(MINE)


def chain(length, formula):
    return "[families.fixed]\nx0 = 2\n" + "\n".join(
        f'x{i + 1} = "{formula.replace("x", f"x{i}")}"' for i in range(length)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model_types = [", "not valid TOML"),
        ("\n", r"no \[\[families\]\]"),
        (family(more="block = 1"), "families.1.block: no such member"),
        (family().replace('k = "hidden_size"', ""), "blocks.adapter.1.k: it is missing"),
        (family().replace('"head"', '"haed"'), "no block 'haed'"),
        (family(more='like = "lama"'), "no known family"),
        (family("hidden_size +"), "is not a formula"),
        (family("hidden_size / 2"), "is not allowed"),
        (family("open('x')"), "is not allowed"),
        (family("hidden_size.real"), "is not allowed"),
        (family("9 ** 9 ** 9"), "is not allowed"),
        (family("split()"), "is not allowed"),
        (family("'a' * 99"), "must be a whole number"),
        (family("len(hidden_size)"), "must be a list"),
        (family("hiden_size"), "has no hiden_size"),
        (family("a", 'fixed = { a = "b", b = "a" }'), "depends on itself"),
        (family("x60", chain(60, "x * x")), "too large"),
        (family("x900", chain(900, "x + 1")), "too long a chain"),
        (family("1 +" * 200 + "1"), "limited to 300 characters"),
        ("#" * 70_000, "limited to 65,536 characters"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_file_is_refused_with_the_cause(model, text, message):
    with pytest.raises(TilewrightError, match=message):
        model(MINE, family=text)
