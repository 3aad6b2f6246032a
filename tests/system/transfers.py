"""Running the checked transfer, tests/programs/transfer, between two hosts."""
import re


def gid_index(host, address):
    """The index of the GID that stands for one of the host's IPv6 addresses."""
    listing = host.run("ibv_devinfo", "-v").stdout
    found = re.search(rf"GID\[ *(\d+)\]:\s+{re.escape(address)}, RoCE v2", listing)
    assert found, listing
    return int(found[1])


class Transfer:
    """A started server and client. The arguments are the client's: a mode and its options."""

    def __init__(self, hosts, *arguments, ipv6=False, port=18600, env=None):
        server, client = hosts
        address = server.address6 if ipv6 else server.address

        def start(host, role, *more):
            gid = gid_index(host, host.address6) if ipv6 else 0
            return host.start("transfer", role, address, "--port", port, "--gid", gid, *more,
                              env=env)

        self.server = start(server, "--listen").wait_for("listening")
        self.client = start(client, "--connect", *arguments)

    def finish(self, timeout=120):
        """Wait until both ends have passed. Returns the client's figures by name."""
        ends = (self.client, self.server)
        for end in ends:
            end.finish(status=None, timeout=timeout)
        # Either end fails when the other does, so the cause may be in either report.
        assert all(end.status == 0 and "passed" in end.stdout for end in ends), \
            f"{self.client}\n{self.server}"
        figures = re.findall(r"(?m)^([a-z ]+): ([\d.]+)", self.client.stdout)
        return {name: float(value) for name, value in figures}


def transfer(hosts, *arguments, **options):
    return Transfer(hosts, *arguments, **options).finish()
