"""Questions that came up in real projects, each with the answer that was recorded for it."""

import json
from pathlib import Path

import pytest

from capmatrix import supports

LINES = Path(__file__).with_name("field-cases.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}-{case['target']}")
def test_a_case_from_the_field_gets_its_recorded_answer(case):
    verdict = supports(case["statement"], case["target"], case["ptx"], toolkit=case["toolkit"])
    assert bool(verdict) == case["supported"], verdict.reason
