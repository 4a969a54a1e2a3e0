import pytest

from core.data.semcor import read_semcor


@pytest.mark.slow
def test_a_tag_may_have_two_senses(user_cache):
    assert ["year%1:28:02::", "year%1:28:01::"] in (example.labels for example in read_semcor())
