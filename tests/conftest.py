import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data is not at ../shared/data")
    return SHARED


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """Work in `tmp_path`, and forget the modules imported from it, as the end of a process would."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        if any(place and Path(place).is_relative_to(tmp_path) for place in places):
            del sys.modules[name]
