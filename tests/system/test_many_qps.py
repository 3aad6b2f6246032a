"""What tens of thousands of destroyed QPs held can be used again."""
from scenarios import play


def test_many_qps_can_be_created_again(host):
    play(host, "many_qps_again")
