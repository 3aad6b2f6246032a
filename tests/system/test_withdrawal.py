"""No WRITE lands after its key or its QP has been withdrawn, though it is copied directly."""
import pytest

from scenarios import play

WINDOW_WAYS = ["local_invalidate", "rebind", "unbind", "dealloc_type_1", "dealloc_type_2"]
REGION_WAYS = ["dereg_mr", "qp_error", "qp_reset", "destroy_qp"]


@pytest.mark.parametrize("writer", ["running", "stopped"])
@pytest.mark.parametrize("way", WINDOW_WAYS + REGION_WAYS)
def test_no_write_lands_after_the_target_withdraws(host, way, writer):
    play(host, "withdrawal", way=way, writer=writer)


@pytest.mark.parametrize("way", REGION_WAYS)
def test_no_write_lands_from_a_writer_held_between_its_checks_and_its_copy(host, way):
    """Only a region is copied to directly, so a window's writer never gets that far."""
    play(host, "withdrawal", way=way, writer="held")


def test_no_write_lands_after_the_writer_invalidates(host):
    play(host, "withdrawal", way="send_with_invalidate", writer="running")
