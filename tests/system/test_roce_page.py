"""docs/roce.md agrees with the code, and with the packets that its commands record."""
import re

import pytest

from pages import code_blocks, copy_examples, read_page
from testbed import REPOSITORY

PAGE = read_page("roce.md")


def test_each_link_leads_to_its_function():
    links = re.findall(r"\[`(\w+)`\]\(([^)]+)\)", PAGE)
    assert len(links) == PAGE.count("](../src/") > 0
    for function, path in links:
        source = (REPOSITORY / "docs" / path).read_text()
        assert re.search(rf"(?m)^\w[^(;\n]*\b{function}\([^;{{]*\)\n{{", source), (function, path)


def packets(listing):
    """The lines without what differs between runs: times, and all numbers over a byte."""
    return [re.sub(r"^.* ms|0x\w{3,}", "", line) for line in listing.splitlines()]


@pytest.mark.plain  # reordercap hangs if ASan is preloaded
def test_the_commands_show_these_packets(host):
    copy_examples(host)
    blocks = code_blocks(PAGE, "console")
    assert blocks
    for block in blocks:
        command, _, shown = block.removeprefix("$ ").partition("\n")
        program = host.spawn("sh", "-c", command).finish()
        # A busy machine can add packets, and both sides may ask to disconnect at once.
        wanted = [line for line in packets(shown) if "DisconnectReply" not in line]
        recorded = iter(packets(program.stdout))
        assert all(line in recorded for line in wanted), str(program)
