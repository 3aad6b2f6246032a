"""The programs of tests/programs/habits, and which adapters each one's bug shows on."""
from dataclasses import dataclass

CAUGHT = 3
HARDWARE = ("mlx5", "bnxt_re", "irdma", "qedr")
EVERY = (*HARDWARE, "rxe", "portable")


@dataclass(frozen=True)
class Bug:
    shows_on: tuple[str, ...]
    hides_on: tuple[str | None, ...] = (None,)  # None is uroce with no profile
    line: str = ""  # that uroce logs
    needs_wire: bool = False


SLOTS = (*HARDWARE, "portable")
BUGS = {
    "never_signals": Bug(SLOTS, (None, "rxe"), "none of its 16 requests is signalled"),
    "never_polls": Bug(SLOTS, (None, "rxe")),
    "never_signals_extended": Bug(("mlx5",), (None, "rxe"), "signal at least one in 16"),
    "drains_after_destroy": Bug(("mlx5", "bnxt_re", "irdma", "portable"), (None, "qedr", "rxe")),
    "drains_after_reset": Bug(("mlx5", "bnxt_re", "portable"), (None, "irdma", "rxe")),
    "trusts_failed_opcode": Bug(("mlx5", "rxe", "portable"), (None, "bnxt_re", "qedr")),
    "sleeps_after_arming": Bug(("rxe", "portable"), (None, "mlx5")),
    "connects_to_nobody": Bug(("mlx5", "rxe"), line="10.77.0.99"),
    "addresses_nobody": Bug(("irdma", "rxe"), line="10.77.0.99"),
    "resolves_nobody": Bug(EVERY, needs_wire=True),
    "expects_one_bind_error": Bug(EVERY, needs_wire=True),
    "evicts_on_enomem": Bug(("qedr", "rxe", "portable"), (None, "mlx5"), "out of MR resources"),
    "assumes_mtu": Bug(("bnxt_re", "portable"), (None, "mlx5", "rxe"), "refuses path_mtu 4096",
                       needs_wire=True),
    "registers_nothing": Bug(("irdma", "portable"), (None, "mlx5"), "refuses a region of 0 bytes"),
    "assumes_inline": Bug(("bnxt_re", "irdma", "portable"), (None, "mlx5", "qedr"),
                          "exceeds the QP's max_inline_data of 0"),
    "trusts_local_error": Bug(("mlx5", "rxe")),
    "counts_datagrams": Bug(("mlx5", "rxe"), (None, "irdma"), "larger than its receive buffer"),
    "assumes_gid_1": Bug(("mlx5", "bnxt_re", "qedr", "portable"), ("irdma", "rxe")),
    "assumes_gid_3": Bug(("irdma", "rxe", "portable"), ("mlx5", "bnxt_re", "qedr")),
}


def add_address_without_device(host):
    host.admin("ip", "address", "add", "10.78.0.1/32", "dev", "lo")


def play(pair, name, version, program="habits", address=None):
    """Runs one version against the peer. Returns it, finished with any status."""
    server, client = pair
    address = address or server.address
    peer = server.start(program, name, "peer", address).wait_for("listening", 60)
    played = client.start(program, name, version, address).finish(None)
    assert played.status in (0, CAUGHT), f"{played}\n{peer}"
    peer.finish()
    return played


def read_survey(program):
    rows = (line.split("=") for line in program.stdout.splitlines() if "=" in line)
    return {name: int(value) for name, value in rows}
