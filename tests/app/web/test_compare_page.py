"""The page that compares two profiles."""

from tests.app.web.browsing import cut_off
from tests.tiling.compare.profiles import Ran, bank_of, write_bank, write_profile

A, B = (2048, 2560, 2048), (2048, 3072, 2048)


def test_two_profiles_and_a_bank_on_a_phone(page, tmp_path):
    before = write_profile(tmp_path / "before.csv", Ran(A, 100), Ran(B, 100))
    after = write_profile(tmp_path / "after.csv", Ran(A, 60, blocks=16), Ran(B, 110, blocks=16))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/compare")
    for name, file in [("before", before), ("after", after), ("bank", write_bank(tmp_path, bank_of(A, B)))]:
        page.set_input_files(f"[name={name}]", file)
    page.get_by_role("button", name="Compare").click()
    assert "The matmuls are faster" in page.inner_text("#verdict")
    assert "drops 1 record" in page.inner_text("#verdict")
    assert "confirmed gain" in page.inner_text("#records")
    assert "“CANN release”" in page.inner_text("#notes") and "--" not in page.inner_text("main")
    assert cut_off(page) == []
