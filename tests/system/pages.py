"""The manual's pages, for the tests that keep them true."""
import re
import shutil

from testbed import REPOSITORY


def read_page(name):
    return (REPOSITORY / "docs" / name).read_text()


def code_blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)


def copy_examples(host):
    """The pages' commands run in the repository, which the host's user may be unable to read."""
    shutil.copytree(REPOSITORY / "examples", host.folder / "examples")
