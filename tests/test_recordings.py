"""The file of recordings, and its life in a folder."""

import io
import json
import logging
import random
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from eval_core import load_suite, run_suite
from eval_core.model.recording import CaseRecordings, Entry, Imprint, Recording, Stamp, SuiteRecordings
from eval_core.model.run import Shard
from eval_core.model.trace import Ruling
from eval_core.pipeline.job import build_job
from eval_core.pipeline.results import replacing_results, results_of, withdraw_results, write_results
from eval_core.store import recordings
from eval_core.store.folder import load_report
from eval_core.store.recordings import Packer, Pending, joined, shelf_of
from eval_core.store.sealed import copied
from tests.conftest import Project, echo, ok_cases

SUITE = SuiteRecordings(("OPENAI_API_KEY",), (Entry(Imprint("d", "GET /models"), 200, {}, b"[]", is_optional=True),))


def noise(seed, length):
    return random.Random(seed).randbytes(length // 2).hex()


def stream(pieces):
    return b"".join(b'data: {"id":"chat_1","delta":"%s","usage":null}\n\n' % piece for piece in pieces)


def recording(exchanges, path="path"):
    stamps = (Stamp(3, "2027-01-02", ("%Y-%m-%d",)),)
    entries = tuple(Entry(Imprint("digest", shown, stamps), 200, {"a": "b"}, body) for shown, body in exchanges)
    rulings = (Ruling("judge", 0, "question", True),)
    return Recording(path, entries, {"answer": Imprint("d", "ok")}, (("judge", "passed"),), rulings, {"dir": "/x"}, 1.5)


def conversation(seed, calls=3, system="system"):
    """Its prompt and tools are each too long for deflate's window, and do not compress."""
    history = [noise(f"{seed} {call}", 200) for call in range(calls)]
    prompt, tools = noise(system, 40_000), noise("tools", 40_000)
    return [(f"{prompt} {history[: call + 1]} {tools}", stream([b"ok"] * 9)) for call in range(calls)]


def case_of(*exchanges):
    return CaseRecordings("fingerprint", ("path",) * len(exchanges), tuple(map(recording, exchanges)))


def built(name):
    return case_of(conversation(name), conversation(f"{name} again"))


def packed(*names, suite=SUITE):
    packer = Packer()
    for name in names:
        packer.add(name, built(name))
    return packer.seal(suite)


def size_of(file):
    return sum(map(len, file.blocks()))


def rewritten(file, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file.content) as old, zipfile.ZipFile(new := io.BytesIO(), "w", compression) as archive:
        for name in old.namelist():
            if (data := change(name, old.read(name))) is not None:
                archive.writestr(name, data)
    return copied([[new.getvalue()]])


TEXTS = st.lists(st.sampled_from(["", " ", "1 ", "é", "😀", "a" * 700, "b" * 1100]), max_size=5).map("".join)
PIECES = st.lists(st.sampled_from([b"", b"a", b"\n\n", b"\r\n\r\n", b"\xff", "é".encode()]), max_size=12)
EXCHANGES = st.lists(st.tuples(TEXTS, PIECES.map(stream) | PIECES.map(b"".join)), max_size=4)


@given(st.lists(st.lists(EXCHANGES, max_size=2), max_size=3))
def test_what_is_stored_comes_back(suite):
    cases = {f"../{number}": case_of(*exchanges) for number, exchanges in enumerate(suite)}
    packer, pending = Packer(), Pending()
    for name, case in cases.items():
        packer.add(name, case)
        for one in case.recordings:
            pending.add(name, one)
    shelf = shelf_of(packer.seal(SUITE))
    assert (shelf.suite, shelf.of("unknown"), pending.of("unknown")) == (SUITE, None, [])
    assert {name: shelf.of(name) for name in cases} == cases
    assert [tuple(pending.of(name)) for name in cases] == [case.recordings for case in cases.values()]
    pending.close()


def test_prompts_and_histories_are_stored_once_even_for_agents_that_take_turns():
    packer = Packer()
    for name in map(str, range(10)):
        turns = zip(conversation(name, 12), conversation(name, 12, system="another agent"), strict=True)
        packer.add(name, case_of([exchange for pair in turns for exchange in pair]))
    assert size_of(packer.seal(SUITE)) < 2 * 48_000 + 10 * 4_000


def test_the_glue_of_a_stream_is_stored_once():
    case, packer = case_of([("", stream(b"%d" % (number * 37 % 1000) for number in range(1000)))]), Packer()
    packer.add("a", case)
    shelf = shelf_of(packer.seal(SUITE))
    assert len(shelf.read(*shelf.members())) < 6_000
    assert shelf.of("a") == case


def test_a_python_without_lzma_stores_them_too(monkeypatch):
    usual = packed("a")
    monkeypatch.setitem(sys.modules, "lzma", None)
    assert (shelf_of(packed("a")).of("a"), shelf_of(usual)) == (built("a"), None)


def test_only_the_last_five_are_pending():
    pending = Pending()
    for number in range(7):
        pending.add("a", recording([], path=str(number)))
    assert [one.path for one in pending.of("a")] == list("23456")
    pending.close()


def test_a_case_that_cannot_be_encoded_is_left_out_whole():
    broken, packer, pending = case_of(conversation(1), [("\ud800" + "x" * 2000, b"")]), Packer(), Pending()
    packer.add("a", broken)
    packer.add("b", built("b"))
    for one in broken.recordings:
        pending.add("a", one)
    shelf = shelf_of(packer.seal(SUITE))
    assert (shelf.of("a"), pending.of("a"), shelf.of("b")) == (None, [], built("b"))
    pending.close()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: copied([]),
        lambda file: copied([[b"".join(file.blocks())[:-30]]]),
        lambda file: rewritten(file, lambda name, data: b"2" if name == "version" else data),
        lambda file: rewritten(file, lambda name, data: None if name == "suite" else data),
        lambda file: rewritten(file, lambda name, data: data, zipfile.ZIP_DEFLATED),
    ],
    ids=["empty", "cut short", "a later version", "no suite", "packed so that it cannot be bounded"],
)
def test_a_file_that_cannot_be_read_gives_no_shelf(spoil, caplog):
    with caplog.at_level(logging.INFO, "goldgate"):
        assert shelf_of(spoil(packed("a"))) is None
    assert "recordings.zip cannot be read, so its cases run live" in caplog.text


def test_damage_loses_only_its_own_case(caplog):
    data = bytearray(b"".join(packed("a", "b").blocks()))
    data[200] ^= 1
    damaged = copied([[data]])
    with caplog.at_level(logging.INFO, "goldgate"):
        for shelf in (shelf_of(damaged), shelf_of(joined([damaged]))):
            assert (shelf.of("a"), shelf.of("b")) == (None, built("b"))
    assert "The recordings of a cannot be read, so it runs live" in caplog.text
    unprimed = rewritten(packed("a"), lambda name, data: None if name.startswith("primers") else data)
    assert shelf_of(unprimed).of("a") is None


@pytest.mark.parametrize(
    "exchanges",
    [[("", b"x" * 200_000)], [("x" * 30_000, b"")] * 9, [("", stream([b""] * 9000))]],
    ids=["a long body", "a repeated request", "much glue"],
)
def test_a_case_does_not_expand_past_the_limit(exchanges, monkeypatch):
    packer = Packer()
    packer.add("a", case_of(exchanges))
    shelf = shelf_of(packer.seal(SUITE))
    assert shelf.of("a")
    monkeypatch.setattr(recordings, "MAX_CASE_BYTES", 100_000)
    assert shelf.of("a") is None


def test_a_member_is_not_unpacked_past_the_limit(monkeypatch):
    file = packed(suite=SuiteRecordings(("x" * 2000,)))
    monkeypatch.setattr(recordings, "MAX_CASE_BYTES", 1000)
    assert shelf_of(file) is None


def test_carrying_cases_from_push_to_push_does_not_grow_the_file():
    file = first = packed("a", "b")
    for push in range(20):
        shelf, packer = shelf_of(file), Packer()
        for name in "ab":
            latest = recording(conversation(name, system=push))
            packer.add(name, replace(shelf.of(name), recordings=(shelf.of(name).recordings[-1], latest)))
        file = packer.seal(SUITE)
    assert size_of(file) < 2.2 * size_of(first)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A suite, and the report of a real recording run."""
    project = Project(tmp_path_factory.mktemp("recorded"))
    project.agent(echo())
    project.suite(ok_cases(4), {"isolation": "reuse"}, capture=False)
    suite = load_suite(project.root / "goldgate.yaml")
    return suite, run_suite(suite, record=True)


@pytest.fixture
def suite(recorded):
    return recorded[0]


@pytest.fixture
def report(recorded):
    return recorded[1]


@pytest.fixture
def base(tmp_path, report):
    write_results(results_of(report, None, packed("c0")), tmp_path / "base")
    return tmp_path / "base"


def shelf_in(folder, suite):
    return build_job(suite, baseline=folder).baseline.recordings()


def zips_in(folder):
    return sorted(path.name for path in folder.glob("*.zip"))


def test_they_are_found_beside_their_report(base, suite, report):
    assert json.loads((base / "report.json").read_bytes())["recordings"] == packed("c0").digest
    assert shelf_in(base, suite).of("c0") == shelf_in(base / "report.json", suite).of("c0") == built("c0")
    assert shelf_in(report, suite) is None


def test_foreign_missing_and_unreadable_ones_are_not_used(base, suite):
    (base / "recordings.zip").write_bytes(b"".join(packed("c0", "c1").blocks()))
    assert shelf_in(base, suite) is None
    (base / "recordings.zip").unlink()
    assert shelf_in(base, suite) is None
    (base / "recordings.zip").mkdir()
    assert shelf_in(base, suite) is None


@pytest.mark.parametrize("mode", ["check", "record"])
def test_an_unrecorded_report_keeps_none_and_moves_the_baselines_aside(base, suite, report, mode):
    results = results_of(replace(report, recorded=False, mode=mode), None, packed("c1"))
    assert (results.recordings, results.report.recordings) == (None, None)
    write_results(results, base)
    assert zips_in(base) == ["baseline.recordings.zip"]
    assert shelf_in(base if mode == "record" else base / "baseline.json", suite).of("c0") == built("c0")


def test_a_folder_is_both_baseline_and_out(base, suite, report):
    with replacing_results(base):
        shelf = shelf_in(base, suite)
    write_results(results_of(report, None, packed("c1")), base)
    assert (shelf.of("c0"), shelf_in(base, suite).of("c1")) == (built("c0"), built("c1"))
    with pytest.raises(KeyboardInterrupt), replacing_results(base):
        raise KeyboardInterrupt
    assert (zips_in(base), shelf_in(base, suite).of("c1")) == (["baseline.recordings.zip"], built("c1"))


def test_stale_ones_are_removed(base, report):
    write_results(results_of(report, None), base)
    assert (zips_in(base), load_report(base).recordings) == ([], None)
    write_results(results_of(replace(report, recorded=False, shard=Shard(1, 2)), None, packed("c0")), base)
    assert zips_in(base) == ["recordings.zip"]
    withdraw_results(base)
    assert zips_in(base) == []


def test_a_write_that_fails_changes_nothing(base, suite, report):
    (lost := packed("c1")).content.close()
    with pytest.raises(ValueError, match="closed file"):
        write_results(results_of(report, None, lost), base)
    assert shelf_in(base, suite).of("c0") == built("c0")


def shards_of(report):
    """One for each case, and the second has no recordings."""
    for index, case in enumerate(report.cases, 1):
        part = replace(report, recorded=False, shard=Shard(index, len(report.cases)), cases=(case,))
        yield results_of(part, None, None if index == 2 else packed(case.name, suite=SuiteRecordings((f"KEY{index}",))))


def test_goldgate_report_carries_and_joins_them(base, suite, report, project, tmp_path):
    assert project.goldgate("report", base).code == 0
    assert shelf_in(project.root / "goldgate-out", suite).of("c0") == built("c0")
    for number, results in enumerate(shards_of(report)):
        write_results(results, tmp_path / str(number))
    assert project.goldgate("report", *(tmp_path / number for number in "0123")).code == 0
    shelf = shelf_in(project.root / "goldgate-out", suite)
    assert [shelf.of(f"c{n}") for n in range(4)] == [built("c0"), None, built("c2"), built("c3")]
    assert shelf.suite.keys == ("KEY1", "KEY3", "KEY4")
