"""Every default rule at once, on small projects."""

import pytest
from support import CASES
from verdicts import read_cases

PROJECTS = [case for file in sorted((CASES / "verdicts").glob("*.txt")) for case in read_cases(file)]


@pytest.mark.parametrize("case", PROJECTS, ids=lambda case: case.name)
def test_a_project_gets_the_findings_that_are_marked(folder, case):
    assert case.faults(case.check(folder)) == []
