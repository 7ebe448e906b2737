"""The names of the forms' fields, and messages put into those names."""

import re

#: By the member of the API's requests, which is also the command line's option.
LABELS = {
    "chip": "Chip",
    "op": "Op type",
    "cann": "CANN release",
    "cache": "Cache",
    "experimental": "Include experimental gains",
    "dtype": "Data type",
    "format_b": "Weight format",
    "trans_a": "A transposed",
    "trans_b": "B transposed",
    "bias": "Bias",
    "batch": "Batch",
    "out_dtype": "Output type",
    "bias_dtype": "Bias type",
    "per_token": "No scale for each token",
    "per_tensor": "One scale for all of B",
    "groups": "Experts",
    "group_sizes": "Rows of each expert",
    "skew": "Skew",
    "tokens": "Tokens per step",
    "tp": "Tensor parallel",
    "ep": "Expert parallel",
    "dp": "Data parallel",
    "quantize": "Quantise as",
    "sequence_parallel": "Sequence parallel",
    "training": "Training",
    "max_num_seqs": "Most requests",
    "max_num_batched_tokens": "Most tokens",
    "speculative_tokens": "Draft tokens",
    "text_tokens": "Prompt tokens",
    "family": "Own model family",
    "name": "Job name",
    "budget": "Tilings per shape",
    "top": "Candidates",
    "seed": "Seed",
    "margin": "Margin",
    "fix": "Fixed fields",
    "ranges": "Field ranges",
    "baseline_bank": "Installed vendor bank",
    "split_k": "No split-K",
    "cann_before": "CANN release before",
    "steps_before": "Steps before",
    "steps_after": "Steps after",
}

_OTHER_SPELLINGS = {"range": "ranges", "no_split_k": "split_k", "no_per_token": "per_token"}
#: The first choice skips a command in backticks, whose options stay as they are.
_MENTION = re.compile(r"`[^`]*`|(?<![\w-])(?:--|body\.|query\.)([a-z][a-z_-]*)(?:\.\w+)*")
#: The wording of pydantic and of the command line.
_REWORDED = {
    r"”: Input should": "” should",
    r"”: group_sizes must": "” must",
    r"\badd “": "choose “",
    r": see (“[^”]+”)": r": the form's \1 sets this",
    r" \(“[^”]+” accepts that\)": "",
    r"`measure kit`": "`tilewright measure kit`",
    r"^the baseline bank": f"“{LABELS['baseline_bank']}”:",
    r"run `tilewright optimize` again": "optimize again",
    r"`tilewright advise` wins": "advice finds",
    r", (the profiler's \.db file), or the folder that holds them": r" or \1",
    r"(body: )?Value error, ": "",
    r"name the chip, as in “Chip” \w+ \(`tilewright chips` lists them\)": (
        "choose a chip, since the workload does not name one"
    ),
}


def in_page_terms(text: str) -> str:
    """Messages are worded for the command line and the API. A page names its own fields instead."""
    text = _MENTION.sub(lambda found: f"“{LABELS[name]}”" if (name := _field(found)) else found[0], text)
    for pattern, plain in _REWORDED.items():
        text = re.sub(pattern, plain, text)
    return text


def fields_in(text: str) -> list[str]:
    """The fields that a message speaks of."""
    return [name for name in map(_field, _MENTION.finditer(text)) if name]


def _field(mention: re.Match[str]) -> str | None:
    name = (mention[1] or "").replace("-", "_")
    name = _OTHER_SPELLINGS.get(name, name)
    return name if name in LABELS else None
