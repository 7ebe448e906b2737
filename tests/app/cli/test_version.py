from importlib.metadata import version


def test_the_version_is_the_installed_one(tilewright):
    assert tilewright("--version").stdout == f"tilewright {version('tilewright')}\n"
