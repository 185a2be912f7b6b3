import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.modifiers.quantities import parse_quantity
from recipes.modifiers_data import parse_markup
from tests.modifiers.test_links import link_example


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("40 mg", "en", (40, "mg")),
        ("0.125mcg", "en", (0.125, "ug")),
        ("2,5 mg", "en", (2.5, "mg")),
        ("2,5 mg", "es", (2.5, "mg")),
        ("0,125 mg", "es", (0.125, "mg")),
        ("1,250 mg", "en", (1250, "mg")),
        ("1.020", "en", (1.02, None)),
        ("25.000 UI", "es", (25000, "[IU]")),
        ("12.350/mm3", "es", (12350, "/mm3")),
        ("1.234,5 ml", "es", (1234.5, "mL")),
        ("1,200,000 units", "en", (1200000, "U")),
        ("7.2%", "en", (7.2, "%")),
        ("5 mcg/kg per minute", "en", (5, "ug/kg/min")),
        ("4.5 x10^9/L", "en", (4.5, "10*9/L")),
        ("210 K/uL", "en", (210, "10*3/uL")),
        ("58 mL/min/1.73m2", "en", (58, "mL/min/{1.73_m2}")),
        ("38,5 ºC", "es", (38.5, "Cel")),
        ("two puffs", "en", (2, "{puff}")),
        ("1½ tablets", "en", (1.5, "{tablet}")),
        ("7 days", "en", (7, "d")),
        ("8-mm", "en", (8, "mm")),
        ("70 kg", "en", (70, "kg")),
        ("8 oz", "en", (8, None)),
    ],
)
def test_single_quantity_is_parsed(text, language, expected):
    assert parse_quantity(text, language) == expected


@pytest.mark.parametrize(
    ("text", "language"),
    [
        *(
            (text, "en")
            for text in ("120/80", "1-2 tablets", "5 to 10 mg", "<0.01", "3 x 2 cm", "5/325 mg", "2+")
        ),
        *(
            (text, "en")
            for text in ("250 mg/5 mL", "2 million units", "150K", "5.000 IU", "1,2,3", "0800", "negative")
        ),
        ("9" * 40, "en"),
        ("5 pounds 3 ounces", "en"),
        ("1.250 mg", "es"),
        ("1,250 mg", "es"),
        ("2 millones", "es"),
        ("once", "en"),
    ],
)
def test_doubtful_quantity_is_left_out(text, language):
    assert parse_quantity(text, language) == (None, None)


@given(
    st.integers(0, 9999),
    st.sampled_from(["5", "25", "05"]),
    st.sampled_from(".,"),
    st.sampled_from(["en", "es"]),
)
def test_either_decimal_mark_gives_the_same_number(whole, decimals, mark, language):
    assert parse_quantity(f"{whole}{mark}{decimals} mg", language) == (float(f"{whole}.{decimals}"), "mg")


@given(st.text("0123456789.,½٣ -/mgxk"), st.sampled_from(["en", "es"]))
def test_unit_requires_a_number(text, language):
    number, unit = parse_quantity(text, language)
    assert number is not None or unit is None


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("[Ativan|m] .5 mg", [(".5 mg", 0.5, "mg")]),
        ("[T-score|p] -2.5", [("-2.5", -2.5, None)]),
        ("[K|p] -4.1", [("4.1", None, None)]),
        ("[K|p]-4.1", [("4.1", 4.1, None)]),
        ("[Hgb|p] 9.1 L", [("9.1", 9.1, None)]),
        ("[FEV1|p] 2.1 L", [("2.1 L", 2.1, "L")]),
        ("[Sodium|p] | 131 | L | mmol/L | 135-145", [("131", 131, "mmol/L")]),
        ("[Glucose|p] 182 70-99 mg/dL", [("182", 182, "mg/dL")]),
        ("[K|p] 4.1 [Mg|p] 2.0", [("4.1", 4.1, None)]),
        ("[Coumadin|m] 1 1/2 tablets", [("1 1/2 tablets", None, None)]),
    ],
)
def test_context_completes_or_withholds_the_quantity(markup, expected):
    modifiers = link_example(parse_markup(markup)).entities[0].modifiers
    assert [(each.text, each.number, each.unit) for each in modifiers] == expected


@pytest.mark.parametrize(
    "markup",
    [
        "[Heparin|m] 5 000 units",
        "[Penicillin|m] 2.4 million units",
        "[Platelets|p] 250 000/mm3",
        "[HR|p] 70s",
        "[INR|p] above 3",
    ],
)
def test_part_of_a_number_is_never_a_quantity(markup):
    modifiers = link_example(parse_markup(markup)).entities[0].modifiers
    assert {each.number for each in modifiers} == {None}
