import pytest

from tests.assertion.case_format import CASES_DIRECTORY, load_rules, read_cases

CASES = [case for file in sorted(CASES_DIRECTORY.iterdir()) for case in read_cases(file.name)]


@pytest.fixture(scope="module")
def rules():
    return load_rules("en")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_entities_have_expected_attributes(rules, case):
    assert case.find_mismatches(rules) == []
