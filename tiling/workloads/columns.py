"""What the columns of a shape list mean, under our names and under those of other tools."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tiling.errors import InputError
from tiling.workloads.cells import parse_dtype, parse_result_type, quoted
from tiling.workloads.members import PARSERS, parse_word
from tiling.workloads.table import Table, column_key

Cells = Mapping[str, str]

OPTION_COLUMNS = ("op", "cache", "cann", "chip")
MEMBER_COLUMNS = {column_key(name): name for name in PARSERS}
SHAPE_COLUMNS = frozenset({"m", "n", "k", "name", "count", "tiling", *OPTION_COLUMNS, *MEMBER_COLUMNS})
MEASUREMENT_COLUMNS = frozenset({"timeus", "source", "isdefault", "note", "blocks", "calls", "statistic"})
#: These say together what several of our columns say apart.
JOINT_COLUMNS = ("layout", "adtype", "bdtype", "quant")

_OTHER_NAMES = {
    "name": "layer layername",
    "chip": "soc socversion",
    "cann": "cannversion",
    "batch": "b bs batchsize batchcount batches",
    "groups": "numgroups groupnum experts numexperts",
    "dtype": "datatype type precision gemmdtype inputdtype indtype inputtype",
    "adtype": "atype dtypea typea qdtypea xdtype actdtype activationdtype",
    "bdtype": "btype dtypeb typeb qdtypew wdtype weightdtype weighttype",
    "outdtype": "outputdtype outtype outputtype ctype cdtype dtypec",
    "quant": "quanttype quantization quantisation quantmode",
    "transa": "at ta transposea atranspose atrans istransa transx1 transposex1 adjx1",
    "transb": "bt tb transposeb btranspose btrans istransb transx2 transposex2 adjx2",
    "layout": "trans transpose",
    "formatb": "format bformat weightformat",
    "bias": "hasbias usebias withbias",
}
_OUR_NAMES = {other: ours for ours, others in _OTHER_NAMES.items() for other in others.split()}
_SCHEMES: dict[str, dict[str, Any]] = {
    "w8a8": {"dtype": "int8"},
    "w8a8static": {"dtype": "int8", "per_token": False},
    "w8a8dynamic": {"dtype": "int8", "per_token": True},
}
_UNQUANTISED = ("", "none", "no", "false", "0", "float")
_MOST_NAMED = 50

COLUMN_MAJOR = (
    "its matrices are column-major, so read as written its sizes and layouts would be wrong. "
    "List them with m and n swapped, and with the transposes of A and B swapped"
)


def our_columns(table: Table) -> list[str]:
    """A column under another tool's name takes ours, unless the table has that one too."""
    if {"lda", "ldb"} <= set(table.columns):
        raise InputError(f"{table.name} is a list of BLAS calls, such as hipBLASLt's: {COLUMN_MAJOR}")
    columns = list(table.columns)
    for place, column in enumerate(columns):
        # Beside a column A, the column B describes an operand and not a batch.
        is_operand = column == "b" and "a" in columns
        if column in _OUR_NAMES and _OUR_NAMES[column] not in columns and not is_operand:
            columns[place] = _OUR_NAMES[column]
    return columns


def column_notes(table: Table, columns: list[str], read: Collection[str]) -> Iterator[str]:
    titles = dict(zip(map(str.strip, table.titles), zip(table.columns, columns, strict=True), strict=True))
    spelled = MEMBER_COLUMNS | {"adtype": "the type of A", "bdtype": "the type of B"}
    renamed = [
        f"{quoted(title)} as {spelled.get(new, new)}" for title, (old, new) in titles.items() if old != new
    ]
    if renamed:
        yield f"{table.name}: read the column {', '.join(renamed)}"
    ignored = [quoted(title) for title, (_, column) in titles.items() if title and column not in read]
    if len(ignored) > _MOST_NAMED:
        ignored[_MOST_NAMED:] = [f"and {len(ignored) - _MOST_NAMED:,} more"]
    if ignored:
        yield f"{table.name}: ignored the column{'s' if ignored[1:] else ''} {', '.join(ignored)}"


def members_of(cells: Cells) -> dict[str, Any]:
    """The members of a problem, but for its sizes, that a row states."""
    given = {name: cells[key] for key, name in MEMBER_COLUMNS.items() if cells.get(key)}
    members = _types(given.pop("dtype", ""), cells)
    if layout := cells.get("layout"):
        if layout.upper() not in ("NN", "NT", "TN", "TT", "ND", "NZ"):
            raise InputError(f"layout must be NN, NT, TN or TT, not {quoted(layout)}")
        members |= parse_word(layout)
    for name, text in given.items():
        value = PARSERS[name](text)
        if name.startswith("trans") and members.get(name, value) != value:
            raise InputError(f"layout is {quoted(cells['layout'])}, but {name} is {quoted(text)}")
        members[name] = value
    return members


def _types(dtype: str, cells: Cells) -> dict[str, Any]:
    """Where another column gives the operands' type or a quantisation, `dtype` is that of the output."""
    operands = [cells[column] for column in ("adtype", "bdtype") if cells.get(column)]
    if len({parse_dtype(each) for each in operands}) > 1:
        raise InputError(
            f"A is {quoted(operands[0])} and B is {quoted(operands[1])}: mixed types are not modelled"
        )
    scheme = column_key(cells.get("quant", ""))
    if scheme not in (*_UNQUANTISED, *_SCHEMES):
        raise InputError(f"of the quantisations only W8A8 is modelled, and not {quoted(cells['quant'])}")
    stated = scheme if scheme in _SCHEMES else operands[0] if operands else dtype
    if not stated:
        return {}
    members = dict(_SCHEMES.get(column_key(stated)) or {"dtype": parse_dtype(stated)})
    if dtype and stated != dtype and column_key(dtype) not in _SCHEMES:
        output = parse_result_type(dtype, "dtype")
        members |= {} if output == members["dtype"] else {"out_dtype": output}
    return members
