"""Runs, spelled as strings with a letter for each trial: see `TRIALS`. A record has a 1 or a 0 for each of its own."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import chain, islice, repeat

import msgspec
import pytest
from msgspec.structs import replace

from benchmarks.simulation import answer
from eval_core.gate.decide import decide
from eval_core.gate.findings import examine
from eval_core.gate.plan import plan
from eval_core.gate.standing import standing_of
from eval_core.model.case import Quarantine
from eval_core.model.policy import Accept, Policy
from eval_core.model.run import Baseline, CaseRun, Origin, Prior, Run, Shard
from eval_core.model.suite import Suite
from eval_core.model.tally import Audit, Control, Record
from eval_core.model.trial import CheckResult, Trial
from eval_core.pipeline.definitions import new_run
from eval_core.store.redaction import Redactor

NOW = datetime(2040, 6, 15, 12, tzinfo=UTC)
GOOD, BAD, LONG = "11111", "00000", "1" * 20
ALL_SIX, NONE_OF_SIX = "1" * 6, "0" * 6
DIFFERS = Audit(why_not_clear="it differs")
SHARD = {"shard": Shard(1, 2), "sharded": True}


def _failed(reason, message, *checks):
    return Trial("failed", "round", reason, message, tuple(CheckResult(check, "failed", message) for check in checks))


TRIALS = {
    "1": Trial("passed"),
    "0": _failed("wrong_output", "wrong answer", "expected_contains"),
    "f": _failed("wrong_output", "forbidden call", "forbidden_tools"),
    "x": _failed("exception", "raised", "agent"),
    "t": _failed("timeout", "too slow", "agent"),
    "T": _failed("timeout", "forbidden call, then too slow", "forbidden_tools", "agent"),
    "e": Trial("error", message="outage"),
}


def trials(letters, purpose="round", kinds=TRIALS, **fields):
    return tuple(replace(kinds[letter], purpose=purpose, **fields) for letter in letters)


def quarantine(days_left):
    return Quarantine("later", NOW.date() + timedelta(days=days_left))


HELD, EXPIRED = quarantine(7), quarantine(-1)


def case(was=None, now="", *, confirm="", duel="", sample="", base=None, calls=(), last_good=None, **fields):
    """`was` is its record, or None if it is new. `now` are its rounds, and `base` the base commit's trials of it."""
    of_prior = {key: fields.pop(key) for key in Prior.__struct_fields__[2:] if key in fields}
    if last_good is not None:
        of_prior["last_good"] = Record(last_good)
    before = None if was is None else Prior("", Record(was) if isinstance(was, str) else was, **of_prior)
    by_purpose = {"round": now, "confirm": confirm, "duel": duel, "sample": sample}
    attempts = chain(*(trials(letters, purpose, tools=calls) for purpose, letters in by_purpose.items()))
    control = None if base is None else Control(base.count("1"), len(base), base.count("t"))
    fields = {"name": "", "severity": "medium", "fingerprint": ""} | fields
    return CaseRun(before=before, control=control, attempts=tuple(attempts), **fields)


def critical(*arguments, **fields):
    return case(*arguments, severity="critical", **fields)


def passing(count):
    return [case(GOOD, "1")] * count


def broken(letter="0", **fields):
    """A case with enough failures for its record to prove a regression in any suite of up to 100."""
    return case(LONG, letter, confirm=letter * 3, duel=letter * 4, **{"audit": DIFFERS} | fields)


def halved(**fields):
    """A case that its record proves to have regressed, though it passes at times."""
    return case(LONG, "100", duel="0100000", **{"audit": DIFFERS} | fields)


def slipping(count, letter="0", **fields):
    """Cases that their records prove to be worse together, though none can be named."""
    return [case(LONG, letter, duel="1" + letter * 2, **{"audit": DIFFERS} | fields)] * count


def broken_on_main(*arguments, **fields):
    return case(BAD, *arguments, **{"last_good": LONG, "fails_by": ("expected_contains",)} | fields)


def accepting(subjects):
    return tuple(Accept(what, "intended") for what in subjects.split())


def run(*cases, accept="", inherited="", spent="", behind=0, live=False, gate=None, known=None, **fields):
    """Its cases are named a, b, c and so on.

    This change adds the entries in `accept`, an unrecorded one added the `inherited`, and the baseline holds the
    `spent`. `known` is what else the baseline holds.
    """

    def named(position, case):
        name = case.name or (chr(ord("a") + position) if position < 26 else f"case{position}")
        before = case.before and replace(case.before, name=case.before.name or name)
        return replace(case, name=name, position=position, before=before)

    baseline = Baseline(
        origin=Origin(commits_behind=behind, is_live=live),
        accepted=accepting(spent),
        accepted_since=accepting(inherited),
        **{"created": NOW} | (known or {}),
    )
    defaults = {"suite": "goldgate.yaml", "created": NOW, "mode": "check", "suite_size": len(cases)}
    return Run(
        cases=tuple(named(*item) for item in enumerate(cases)),
        accept=accepting(f"{spent} {inherited} {accept}"),
        policy=Policy(**gate or {}),
        **defaults | {"baseline": baseline} | fields,
    )


def recording(*cases, **settings):
    return run(*cases, mode="record", **settings)


def defined(cases, mode="check", **settings):
    """A run with no trials, from a suite as its file would spell it. `cases` maps names to their keys."""
    listed = [{"name": name, "prompt": name, **keys} for name, keys in cases.items()]
    suite = msgspec.convert({"agent": {"python": "agent:run"}, "cases": listed, **settings}, Suite)
    return replace(new_run(suite, mode, None, Redactor({}), ""), created=NOW)


def standing(run):
    return standing_of(run, examine(run))


def first_finding(run):
    return standing(run).findings[0]


def asked(requests):
    """Such as "round a1 b1" for one more round of two cases."""
    purposes = dict.fromkeys(request.purpose for request in requests)
    return " ".join([*purposes, *(f"{request.case}{request.trials}" for request in requests)])


def play(run, base=None, kinds=TRIALS, why_not_clear="", **scripts):
    """Gives the gate all that it asks for. A case repeats the last letter of its script, and without one it passes.

    `base` has the base commit's scripts, if that can be asked.
    """

    def endless(scripts):
        letters = defaultdict(lambda: repeat("1"), {name: chain(s, repeat(s[-1])) for name, s in scripts.items()})
        return lambda request: trials(islice(letters[request.case], request.trials), request.purpose, kinds)

    ours, theirs = endless(scripts), endless(base or {})
    run = replace(run, can_ask_base=base is not None)
    for _ in range(60):
        if not (requests := plan(run)):
            return decide(run)
        run = answer(run, requests, ours, theirs, lambda _: Audit(why_not_clear=why_not_clear))
    raise AssertionError(f"the gate still asks for {asked(requests)}")


def table(columns, rows):
    """Parameters for a test, from rows that are keyed by what they show."""
    return pytest.mark.parametrize(columns, rows.values(), ids=[title.replace(" ", "_") for title in rows])
