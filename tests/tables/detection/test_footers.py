"""What follows a table: footnotes under a rule, and further tables under titles. The data is synthetic."""

import pytest

from tests.tables.test_files import read, refusal, values

HOLDINGS = "Ticker,Name,Weight,Price\nAAA,Alpha,5.5,10\nBBB,Beta,4.5,20\nCCC,Gamma,3.5,30\n"
TITLES = 'Sample fund\nHoldings as of,"Jan 31, 2024"\nShares,"1,000"\n\xa0\n'
PRICES = "Date,Price\n2024-01-02,10\n2024-01-03,20\n2024-01-04,30\n"


@pytest.mark.parametrize(
    "text",
    [
        TITLES + HOLDINGS + "\xa0\n" + TITLES + HOLDINGS,
        HOLDINGS + "\nReturns\nFund,2022,2023\nx,1,2\n",
        HOLDINGS + "\nReturns,,,\nFund,2021,2022,2023\nx,1,2,3\n",
        HOLDINGS + "Distributions\nDate,Amount\n2024-01-01,2\n",
        HOLDINGS + "\n2024-01-31\nSector,Weight\nTech,2\n",
        PRICES + "\nPayments as of,2024-01-31\nEx date,Amount,Type\n" + "2024-01-02,1,Income\n" * 9,
    ],
)
def test_a_second_table_is_left_out_with_a_warning(text):
    table = read(text.encode())
    assert values(table)["Price"] == [10, 20, 30]
    assert [notice.code for notice in table.context.notices] == ["second_table"]


def test_a_short_table_above_the_main_one_is_reported_and_can_be_chosen():
    content = (HOLDINGS + "\nBonds\nName,Coupon,Maturity,Weight,Price\n" + "x,1,2030,2,99\n" * 9).encode()
    table = read(content)
    assert (table.rows, [notice.code for notice in table.context.notices]) == (9, ["second_table"])
    assert values(read(content, header_line=1))["Price"] == [10, 20, 30]


def test_a_short_row_after_a_gap_is_no_title():
    assert refusal((HOLDINGS + "\nDDD,2\n").encode()).code == "ragged_line"
    assert values(read((HOLDINGS + "\nDDD,2,,\n").encode()))["Price"] == [10, 20, 30, None]


@pytest.mark.parametrize(
    "footer",
    ["__________\n© Sample office\ncreated: 2023-04-02\n", '------;;\n1) estimated; see below;\n"A long\nnote";;\n'],
)
def test_footnotes_under_a_rule(footer):
    content = f"year;month;level\n2023;May;1.5\n2023;June;2.5\n2023;July;3.5\n{footer}".encode()
    assert values(read(content))["level"] == [1.5, 2.5, 3.5]


def test_rows_under_a_rule_are_data():
    assert values(read(b"g,x,y\na,1,2\nb,3,4\n------\nc d,5,6\n"))["y"] == [2, 4, 6]
