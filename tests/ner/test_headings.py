import numpy as np
import pytest

from chartstream.ner.headings import HeadingKeywords
from chartstream.text.tokenizer import tokenize

CLASS_NAMES = ("family", "history", "medications")
KEYWORDS = HeadingKeywords(tokenize(" ".join(CLASS_NAMES)).stem_hashes, np.arange(3, dtype=np.int32))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She has a family dog. Gout", None),
        ("History of the family: gout", ("family", 0)),
        ("MEDICATION\n\n- aspirin\n- Lasix", ("medications", 0)),
        ("Family history:\nMother: gout", ("family", 1)),
        ("History: asthma.\n\nGout", ("history", 2)),
        ("Family: well.\nMedications: Lasix", ("medications", 0)),
    ],
    ids=["prose", "priority", "own_line", "subheading", "blank_line", "next_heading"],
)
def test_last_token_has_class_and_distance_of_its_heading(text, expected):
    tokens = tokenize(text)
    feature_ids = np.empty(len(tokens), np.int32)
    KEYWORDS.assign_features(tokens, 0, feature_ids)
    class_index, distance = divmod(feature_ids[-1] - 1, 3)
    assert ((CLASS_NAMES[class_index], distance) if feature_ids[-1] else None) == expected
    assert feature_ids.max() < KEYWORDS.feature_count
