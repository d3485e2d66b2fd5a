import pytest


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("NORMALIZE('The Red Barn')", "The Red Barn"),
        ("NORMALIZE_AND_CASEFOLD('The Red Barn')", "the red barn"),
        ("NORMALIZE('e\u0301')", "\xe9"),
        ("NORMALIZE('\xe9', NFD)", "e\u0301"),
        ("NORMALIZE_AND_CASEFOLD('Ｋß')", "ｋss"),
        ("NORMALIZE_AND_CASEFOLD('Ｋｶﾞ', NFKC)", "kガ"),
        ("NORMALIZE_AND_CASEFOLD(CAST(NULL AS STRING), NFKC)", None),
        ("TRIM('\\t\u3000a b\xa0\\r\\n')", "a b"),
        ("LTRIM('\\ta\\t')", "a\t"),
        ("TRIM('* a*', '*')", " a"),
    ],
)
def test_text_is_normalized_and_trimmed_by_unicode(sandbox, expression, value):
    assert sandbox.rows(f"SELECT {expression} AS v") == [{"v": value}]
