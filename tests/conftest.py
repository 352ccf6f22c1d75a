import compileall
import logging
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from browsers import browser_tab, page  # noqa: F401 - fixtures
from click.testing import CliRunner
from mock_hub import mock_hub  # noqa: F401 - a fixture
from toy_language import write_set

from harpynet import train
from harpynet.cli.main import main

ROOT = Path(__file__).resolve().parents[1]

# The suite downloads no large model. Tests of the default take this away with `no_model_named`.
os.environ["HARPYNET_MODEL"] = "en-us"
# The tests already run on every core, where idle BLAS threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Whichever test first finds the cache empty would get one more line than it expects.
for name in "harpynet.jit.kernel", "harpynet.network.sources":
    logging.getLogger(name).addFilter(lambda record: not record.msg.startswith("compiling"))


def pytest_configure():
    """As pip does for an install that is not editable. Where Python is told to keep no bytecode,
    each of the many processes that the tests start would compile the package again."""
    compileall.compile_dir(ROOT / "harpynet", quiet=2)
    # A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Files of slow tests come first, so that no process is left alone with one at the end."""
    tests = Counter(item.path for item in items)
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: -slow[item.path] / tests[item.path])


@pytest.fixture
def no_model_named(monkeypatch):
    monkeypatch.delenv("HARPYNET_MODEL")


@pytest.fixture(scope="session")
def shared():
    """The folder of real speech and other projects' files that lies beside the clone in CI."""
    folder = ROOT.parent / "shared"
    if not (folder / "speech").is_dir():
        pytest.skip("needs the test data in ../shared")
    return folder


@pytest.fixture(scope="session")
def sample():
    """Synthetic speech: "the quick brown fox jumps over the lazy dog"."""
    return ROOT / "samples" / "synthetic.wav"


@pytest.fixture
def harpynet_cli():
    """Runs a command in this process. The result has exit_code, stdout and stderr."""

    def run(*arguments, stdin=None):
        arguments = [str(argument) for argument in arguments]
        return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("toy"), 30)


@pytest.fixture(scope="session")
def toy_model(toy_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(toy_data, toy_data / "words.dict", folder, perturb=False, jobs=1)
    return folder
