"""The rdma_cm calls that only the newest librdmacm has."""
from test_newest import prefix, use_prefix  # noqa: F401


def test_resolve_addrinfo_and_user_events(host, prefix):  # noqa: F811
    use_prefix(host, prefix)
    program = host.run("env", f"LD_LIBRARY_PATH={prefix}/lib", "cm_newest", host.address)
    assert program.stdout == "passed\n"
