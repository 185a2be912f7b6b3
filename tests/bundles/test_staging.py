import pytest

from chartstream.bundles.store import check_replaceable
from chartstream.core.errors import ChartstreamError
from tests.stack import create_bundle_copy


def test_only_bundle_directory_is_replaceable(tmp_path):
    check_replaceable(create_bundle_copy(tmp_path / "bundle").directory)
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(ChartstreamError, match="not a bundle"):
        check_replaceable(tmp_path)


def test_new_bundle_directory_is_private(tmp_path):
    check_replaceable(tmp_path / "new")
    assert (tmp_path / "new").stat().st_mode & 0o077 == 0
