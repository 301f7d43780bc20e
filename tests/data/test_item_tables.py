"""Tables of items and users: their ids, titles, genres, features and encodings."""

import pandas as pd
import pytest

from icf_gym import InputError, load_ratings


def described(items, **options):
    catalogue = load_ratings(pd.DataFrame({"user": 1, "item": [1, 2]}), items=items, **options).catalogue
    return list(zip(catalogue.titles, catalogue.genres, strict=True))


ITEM_TABLES = {
    "two ids": (
        {"book_id": [2, 77], "id": [1, 2], "isbn": [5, 6], "title": ["A", "B"]},
        [("A", ()), ("B", ())],
    ),
    "a row per genre": (
        {"item": [1, 2, 1], "title": list("ABA"), "genre": list("yxx")},
        [("A", ("x", "y")), ("B", ("x",))],
    ),
    "a comma in a genre": (
        {"item": [1, 2], "genres": ["Toys, Games", "a|b"]},
        [("1", ("Toys, Games",)), ("2", ("a", "b"))],
    ),
    "lists": (
        {"item": [1, 2], "genres": [["Toys, Games"], ["Kid's"]]},
        [("1", ("Toys, Games",)), ("2", ("Kid's",))],
    ),
}


@pytest.mark.parametrize("case", ITEM_TABLES)
def test_tables_of_items(case, source):
    columns, expected = ITEM_TABLES[case]
    assert described(source(pd.DataFrame(columns))) == expected


def test_ids_that_match_equally_well_are_asked_about():
    with pytest.raises(InputError, match="'item_id' and 'sku'"):
        described(pd.DataFrame({"item_id": [1, 2], "sku": [2, 1], "title": ["A", "B"]}))


def test_quotes_in_titles_and_recboles_genres(tmp_path):
    (tmp_path / "bands.tsv").write_text('id\tname\n1\t"Tiny" Tom\n2\t"Unclosed\n')
    assert described(tmp_path / "bands.tsv") == [('"Tiny" Tom', ()), ('"Unclosed', ())]
    (tmp_path / "a.item").write_text(
        "item_id:token\tcategories:token_seq\n1\t'Bath', 'Hair Care'\n2\tWar Epic\n"
    )
    assert described(tmp_path / "a.item") == [("1", ("Bath", "Hair Care")), ("2", ("Epic", "War"))]


@pytest.mark.parametrize(
    ("titles", "encoding", "is_declared"),
    [
        (["Тихий вечер в деревне", "Последний поезд"], "cp1251", False),
        (["Crème brûlée", "Mañana"], "latin-1", False),
        (["Crème 👩\u200d🔧 ✅", "董竣拒唱"], "utf-8", False),
        (["Żółta łódź", "Příliš"], "cp1250", True),
    ],
)
def test_encodings(titles, encoding, is_declared, tmp_path):
    pd.DataFrame({"item": [1, 2], "title": titles}).to_csv(tmp_path / "items.csv", encoding=encoding)
    found = described(tmp_path / "items.csv", encoding=encoding if is_declared else None)
    assert [title for title, _ in found] == titles


def users_column(text, folder):
    (folder / "users.csv").write_text(text, "utf-8")
    ratings = load_ratings(pd.DataFrame({"user": [1, 2], "item": 1}), user_features=folder / "users.csv")
    return ratings.user_features.columns["spend"].tolist()


@pytest.mark.parametrize("title", ["Customers\n\n", "Spring report;;\n;;\n", "sep=;\n", ";Values\n"])
def test_a_table_of_users_may_have_a_title(title, tmp_path):
    assert users_column(f"{title}user;city;spend\n1;Oslo;3\n2;Rome;4\n", tmp_path) == [3, 4]


@pytest.mark.parametrize("large", ["1200,5", "1.200,5", "1\N{NO-BREAK SPACE}200,5", "1,200.5"])
def test_features_may_have_decimal_commas_and_marks_between_thousands(large, tmp_path):
    small = f"2{large[-2]}25"
    spend = users_column(f"user;spend\n1;{large}\n2;{small}\n3;n/a\n", tmp_path)
    assert spend == pytest.approx([1200.5, 2.25, float("nan")], nan_ok=True)


def test_a_comma_that_could_mean_either_is_not_guessed(tmp_path, capsys):
    assert users_column("user;spend\n1;1,200\n2;7\n", tmp_path) == ["1,200", "7"]
    assert "decimals or thousands" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(("$1,200.50", "$7"), [1200.5, 7]), (("2,5 €", "7 €"), [2.5, 7]), (("£2", "£7"), [2, 7])],
)
def test_amounts_in_one_currency_are_numbers(cells, expected, tmp_path):
    assert users_column("user;spend\n1;{}\n2;{}\n".format(*cells), tmp_path) == expected


def test_amounts_in_two_currencies_stay_words(tmp_path):
    assert users_column("user;spend\n1;$2\n2;€7\n", tmp_path) == ["$2", "€7"]


def test_a_stray_word_among_numbers_is_named(tmp_path, capsys):
    assert users_column("user;spend\n1;about 3\n2;7\n3;8\n", tmp_path) == ["about 3", "7", "8"]
    assert "since it has 'about 3'" in capsys.readouterr().err
