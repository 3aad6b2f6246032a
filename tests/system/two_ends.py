"""Running the cases of tests/programs/two_ends."""
from guest import Guest

# What one run of a FLUSH case adds: two that succeed, and one that is refused.
FLUSH_RISES = {"client": {"tx_flush_req": 3}, "server": {"rx_flush_requests": 2}}


def run_two_ends(hosts, case, env=None, gid=0):
    """The hosts are the server's and the client's. Either may be the guest."""
    def start(host, role):
        program = "./two_ends" if isinstance(host, Guest) else "two_ends"
        return host.start(program, case, host.ipv4_gid if isinstance(host, Guest) else gid,
                          role, hosts[0].address, env=env)

    server = start(hosts[0], "--listen").wait_for("listening", timeout=60)
    ends = [start(hosts[1], "--connect").finish(status=None), server.finish(status=None)]
    # Either end fails when the other does, so the cause may be in either report.
    assert all(end.status == 0 and "passed" in end.stdout for end in ends), \
        "\n".join(map(str, ends))
