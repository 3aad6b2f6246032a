"""No false alarms: stock programs run clean under `--adapter mlx5 --check`."""
import pytest

from exchanges import MIDDLEWARE, PERFTEST_PORT, RDMACM_UTILS, perftest, pingpong, symmetric
from topologies import LINKS, addressed_pair

CHECKED = ["--adapter", "mlx5", "--check"]
PROGRAMS = {
    **{f"{kind}_pingpong": pingpong(kind) for kind in ("rc", "uc", "ud", "srq")},
    "rc_pingpong-events": symmetric("ibv_rc_pingpong -g 0 -e -N -n 300", "300 iters in",
                                    tcp_port=PERFTEST_PORT),
    **{name: perftest(name) for name in ("ib_send_lat", "ib_write_lat", "ib_read_bw")},
    **{name: symmetric(f"{name} -F -b -n 1000 -s 4096", r"(?m)^ *4096 +1000 ",
                       tcp_port=PERFTEST_PORT) for name in ("ib_send_bw", "ib_write_bw")},
    "rping": RDMACM_UTILS["rping"],
    **{name: exchange for name, exchange in MIDDLEWARE.items() if name != "qperf"},
}


@LINKS
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(bed, link, name):
    hosts = addressed_pair(bed, link)
    for host in set(hosts):
        host.options += CHECKED
    PROGRAMS[name].run(*hosts)
