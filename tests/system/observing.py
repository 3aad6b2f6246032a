"""What the command line and sysfs say about a host's device."""
import json
from pathlib import Path

from testbed import wait_until


def device(host):
    return host.status()["devices"][0]


def fired(host):
    """How often each fault rule has fired."""
    rules = json.loads(host.uroce("fault", "list", "--json").stdout)["faults"]
    return [rule["fired"] for rule in rules]


def sysfs_port(host):
    """The port's folder, as a program outside `uroce run` finds it."""
    return Path(host.status()["sysfs"]) / "class/infiniband/uroce0/ports/1"


def eventually(read, expected, timeout=10):
    """Assert an equality that another process is about to bring about."""
    try:
        wait_until(lambda: read() == expected, "", timeout)
    except TimeoutError:
        actual = read()
        assert actual == expected, f"{actual} is not {expected}"
