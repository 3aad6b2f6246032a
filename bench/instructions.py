"""Instructions by callgrind, which are steady where times are not. A system test holds them too."""
import re

from testbed import Host

SEND_TARGET = 1500
FEW, MANY = 2_000, 22_000
RUNS = 3


def of_one_run(host: Host, sends: int) -> int:
    """All threads, from start to exit."""
    profile = host.folder / f"callgrind.{sends}"
    host.run("valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={profile}",
             "scale", "sends", sends, timeout=120)
    total = re.search(r"(?m)^totals: (\d+)", profile.read_text())
    assert total, f"{profile} has no total"
    return int(total[1])


def of_whole_program(host: Host, sends: int) -> int:
    """valgrind runs one thread at a time, and may let one spin on a lock that the other holds."""
    return min(of_one_run(host, sends) for _ in range(RUNS))


def of_one_send(host: Host) -> float:
    """post_recv, post_send and both polls. The difference between two runs removes start-up."""
    return (of_whole_program(host, MANY) - of_whole_program(host, FEW)) / (MANY - FEW)
