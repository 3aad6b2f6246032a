"""No WRITE lands after its key or its QP has been withdrawn, though it is copied directly."""
import pytest

from scenarios import play

LOCAL_WAYS = ["local_invalidate", "rebind", "unbind", "dealloc_type_1", "dealloc_type_2",
              "dereg_mr", "qp_error", "qp_reset", "destroy_qp"]


# A held writer is stopped as by a debugger, between its checks and its copy.
@pytest.mark.parametrize("writer", ["running", "stopped", "held"])
@pytest.mark.parametrize("way", LOCAL_WAYS)
def test_no_write_lands_after_the_target_withdraws(host, way, writer):
    play(host, "withdrawal", way=way, writer=writer)


def test_no_write_lands_after_the_writer_invalidates(host):
    play(host, "withdrawal", way="send_with_invalidate", writer="running")
