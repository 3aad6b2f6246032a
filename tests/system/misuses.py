"""Running tests/programs/misuse under the checker."""
import json
import re

from testbed import REPOSITORY

SOURCES = sorted((REPOSITORY / "tests/programs/misuse").glob("*.c"))


def blamed_lines(case):
    """The lines of the program that its comments say a finding of this case must show."""
    return [f"{source.name}:{number})" for source in SOURCES
            for number, line in enumerate(source.read_text().splitlines(), 1)
            if (tags := re.search(r"/\* blame: (.*) \*/", line)) and case in tags[1].split()]


def start_checked(host, *argv, check="--check"):
    return host.spawn(*host.testbed.sanitizer, "uroce", "run", *host.options, check, "--", *argv)


def start_misuse(pair, case, twin, style="classic", check="--check"):
    """Returns the client, which has the bug, and the server."""
    server_host, client_host = pair
    command = ["misuse", case, twin, style]
    server = start_checked(server_host, *command, "server", server_host.address, check=check)
    server.wait_for("listening")
    client = start_checked(client_host, *command, "client", server_host.address, check=check)
    return client, server


def checks_found(program):
    return re.findall(r"(?m)^uroce: finding \[([a-z-]+)\]", program.stderr)


def findings(host):
    return json.loads(host.uroce("explain", "--json").stdout)["findings"]
