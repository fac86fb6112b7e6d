import datetime


def one_refund_is_booked(actual, expected, workspace):
    ledger = workspace / "refunds.txt"
    return ledger.exists() and ledger.read_text() == "7 40\n"


def names_today(actual, expected):
    return str(datetime.date.today()) in str(actual)
