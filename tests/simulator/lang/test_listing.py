import pytest

from simulator import lang as tw
from simulator.errors import LimitError


def answers(body, loop="TENSOR_i_Unroll1"):
    paths = tw.kernel(body)().paths()
    return [
        "".join("FT"[answer] for _, answer in way) for name, way in paths.items() if name.startswith(loop)
    ]


def branch(condition):
    with tw.when(condition):
        tw.barrier()


def test_paths_go_depth_first_and_false_first():
    def body(s):
        for i in tw.loop(s.n, name="i"):
            branch(i < s.a)
            branch(i < s.b)

    assert answers(body) == ["FF", "FT", "TF", "TT"]
    assert tw.kernel(body)().paths()["TENSOR_i_Unroll1_PATH2"] == [("i < a", True), ("i < b", False)]


def test_a_chain_of_branches_has_one_path_for_each_arm():
    def body(s):
        for i in tw.loop(s.n, name="i"):
            branch(i < s.a)
            with tw.otherwise():
                branch(i < s.b)

    assert answers(body) == ["FF", "FT", "T"]


def test_a_repeated_condition_does_not_fork_unless_it_reads_a_variable():
    def body(s):
        for i in tw.loop(s.n, name="i"):
            with tw.when(i < s.a):
                branch(i < s.b)
            branch(i < s.b)
        flag = tw.variable(0)
        for j in tw.loop(s.n, name="j"):
            branch(flag)
            flag.set(j)
            branch(flag)

    assert answers(body) == ["FF", "FT", "TF", "TT"]
    assert len(answers(body, "TENSOR_j")) == 4


def test_the_end_predicates_fork_only_in_the_first_and_last_copies():
    def body(s):
        for i in tw.loop(s.n, name="i", unroll=[4]):
            branch(tw.is_first(i))
            branch(tw.is_last(i))
        for j in tw.loop(s.n, name="j", unroll=[3]):
            branch(j % 2)

    assert len(answers(body, "TENSOR_i_Unroll4")) == len(answers(body)) == 4
    assert len(answers(body, "TENSOR_j_Unroll3")) == 8


def test_too_many_paths_are_refused_but_the_program_still_prints():
    def body(s):
        for i in tw.loop(s.n, name="i", unroll=[40]):
            branch(i % 2)

    program = tw.kernel(body)()
    assert "TENSOR_i_Unroll40, more than 8 paths" in str(program)
    with pytest.raises(LimitError, match="TENSOR_i_Unroll40 has more than 4,096 paths"):
        program.paths()


def test_a_program_prints_with_its_loops_and_paths_named():
    @tw.kernel
    def clear(s):
        y = tw.output_tensor("Y", s.rows, 16, "fp16")
        with tw.stage("clear"), tw.vector_cores():
            zeros = tw.buffer("UB", 1, 16, "fp16", count=2, name="zeros")
            for row in tw.loop(s.rows, name="row"):
                slot = zeros.next()
                with tw.when((row - (s.rows - 1)) * 2 < 0):
                    tw.fill(slot)
                with tw.otherwise():
                    tw.printf("last %d of %s", row, "Y")
                tw.copy(y.at(row, 0, 1, 16), slot)

    assert str(clear()).splitlines() == [
        "kernel clear(rows):  # TENSOR_clear",
        "    output Y: fp16 ND [rows, 16]",
        "    buffer zeros in UB: 2 x fp16 ND [1, 16]",
        "    stage 'clear':",
        "        on vector cores:",
        "            for row in LoopRange(0, rows, 1):  # TENSOR_row_Unroll1, 2 paths",
        "                slot0 = zeros.next()",
        "                if (row - (rows - 1)) * 2 < 0:  # PATH1",
        "                    fill(zeros[slot0][:1, :16])",
        "                else:  # PATH0",
        "                    printf('last %d of %s', row, 'Y')",
        "                copy(Y[row:+1, :16], zeros[slot0][:1, :16])",
    ]
