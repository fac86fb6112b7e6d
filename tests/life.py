"""A repository's life: random changes, each a pull request and perhaps a push, in good hours and bad."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta

FIRST_DAY = date(2040, 1, 1)
HOURS = ["good"] * 6 + ["outage", "slow", "slow"]


@dataclass(frozen=True)
class Commit:
    """`cases` are a suite's, by name. The agent gets some `wrong`, and `hangs` on some."""

    cases: dict
    accept: tuple = ()
    wrong: frozenset = frozenset()
    hangs: frozenset = frozenset()
    timeout_sec: int = 60

    def is_held(self, name, today):
        return self.cases[name].get("quarantine", {}).get("until", date.min) >= today

    def broken(self):
        return (self.wrong | self.hangs) & self.cases.keys()

    def working(self, today):
        return sorted(name for name in self.cases.keys() - self.broken() if not self.is_held(name, today))

    def outcome(self, name, hour):
        if hour == "outage":
            return "outage"
        # The longer tasks, that is.
        if name in self.hangs or (hour == "slow" and int(name[1:]) % 3):
            return "timeout"
        return "wrong" if name in self.wrong else "ok"

    def with_case(self, name, **keys):
        case = {key: value for key, value in {**self.cases.get(name, {}), **keys}.items() if value is not None}
        return replace(self, cases={**self.cases, name: case})


def case_for(name):
    return {"prompt": name, "expected_contains": ["ok"]}


@dataclass
class Life:
    """`host` has `pull_request(commit, hour, today)` and `push(commit, hour, today)`, which give a status."""

    rng: object
    host: object
    main: Commit = field(default_factory=lambda: Commit({f"c{n}": case_for(f"c{n}") for n in range(12)}))
    today: date = FIRST_DAY
    story: list = field(default_factory=list)

    def live(self, changes):
        assert self.host.push(self.main, "good", self.today) == ("passed", True)
        self.recorded, self.owes, self.is_behind = self.main, False, False
        for _ in range(changes):
            self.today += timedelta(days=self.host.days_a_change)
            kind = self.rng.choice(INNOCENT * 2 + GUILTY * 2 + [Life.mend] * 5)
            if len(self.main.working(self.today)) < 8:
                kind = Life.mend
            self.propose(kind(self, self.main), kind.__name__, is_guilty=kind in GUILTY)

    def propose(self, change, title, is_guilty):
        hour = self.rng.choice(HOURS)
        status = self.host.pull_request(change, hour, self.today)
        self.story.append(f"{title} {sorted(change.broken())}: pull request in a {hour} hour: {status}")
        self.hold(status, change, is_guilty, may_block=False)
        if not is_guilty and hour == "good" and not self.is_behind and not self.is_excepted(change):
            assert status == "passed", self.told()
        # A red change is sometimes merged all the same.
        if self.rng.random() < (0.9 if status == "passed" else 0.4):
            self.merge(change, is_guilty)

    def merge(self, change, is_guilty):
        hour = self.rng.choice([*HOURS, "cancelled"])
        status, is_recorded = self.host.push(change, hour, self.today)
        self.story.append(f"  pushed in a {hour} hour: {status}{', recorded' * is_recorded}")
        self.hold(status, change, is_guilty, may_block=self.owes)
        self.main, self.is_behind = change, not is_recorded
        # The branch stays red for a break until a run has recorded it.
        self.owes = (self.owes or is_guilty) and not is_recorded
        self.recorded = change if is_recorded else self.recorded

    def hold(self, status, change, is_guilty, may_block):
        if is_guilty:
            assert status != "passed", self.told()
        elif not may_block and not self.is_excepted(change):
            assert status != "blocked", self.told()

    def is_excepted(self, change):
        """A failing case whose quarantine has expired blocks every change, as it is meant to. So does a collapse."""
        expired = [
            name for name, case in change.cases.items() if "quarantine" in case and not change.is_held(name, self.today)
        ]
        return any(name in change.broken() for name in expired) or 2 * len(change.broken()) >= len(change.cases) - 1

    def told(self):
        return "\n".join([*self.story, self.host.last_words])

    def pick(self, commit, count=1):
        return frozenset(self.rng.sample(commit.working(self.today), count))

    def accepting(self, commit, *subjects):
        return replace(commit, accept=(*commit.accept, *((what, f"reason {len(self.story)}") for what in subjects)))

    def refactor(self, commit):
        return commit

    def mend(self, commit):
        mended = frozenset(self.rng.sample(sorted(commit.broken()), (len(commit.broken()) + 1) // 2))
        for name in mended:
            commit = commit.with_case(name, quarantine=None)
        return replace(commit, wrong=commit.wrong - mended, hangs=commit.hangs - mended)

    def add_a_case(self, commit):
        name = f"c{3 * len(self.story) + 15}"
        return commit.with_case(name, **case_for(name))

    def reword(self, commit):
        (name,) = self.pick(commit)
        return commit.with_case(name, expected_not_contains=[f"never {len(self.story)}"])

    def lengthen_timeouts(self, commit):
        return replace(commit, timeout_sec=commit.timeout_sec + 1)

    def tidy_accepts(self, commit):
        return replace(commit, accept=tuple(entry for entry in commit.accept if entry not in self.recorded.accept))

    def remove_a_case(self, commit):
        (name,) = self.pick(commit)
        return self.accepting(replace(commit, cases={n: c for n, c in commit.cases.items() if n != name}), name)

    def quarantine(self, commit):
        (name,) = self.pick(commit)
        held = commit.with_case(name, quarantine={"reason": "later", "until": self.today + timedelta(days=5)})
        return self.accepting(replace(held, wrong=commit.wrong | {name}), name)

    def break_with_its_waiver(self, commit):
        names = self.pick(commit)
        return self.accepting(replace(commit, wrong=commit.wrong | names), *names)

    def swap_the_model(self, commit):
        return self.accepting(replace(commit, wrong=commit.wrong | self.pick(commit, 2)), "suite")

    def break_one(self, commit):
        return replace(commit, wrong=commit.wrong | self.pick(commit))

    def break_several(self, commit):
        return replace(commit, wrong=commit.wrong | self.pick(commit, 3))

    def hang(self, commit):
        return replace(commit, hangs=commit.hangs | self.pick(commit))

    def break_and_lengthen_timeouts(self, commit):
        return self.lengthen_timeouts(self.break_one(commit))

    def break_and_reword(self, commit):
        (name,) = names = self.pick(commit)
        return replace(commit.with_case(name, expected_min_len=1 + len(self.story) % 2), wrong=commit.wrong | names)

    def break_and_waive_another(self, commit):
        return self.break_one(self.break_with_its_waiver(commit))

    def botch_a_swap(self, commit):
        return self.accepting(replace(commit, wrong=frozenset(commit.cases) - self.pick(commit)), "suite")


INNOCENT = [
    *(Life.refactor, Life.add_a_case, Life.reword, Life.lengthen_timeouts, Life.tidy_accepts, Life.remove_a_case),
    *(Life.quarantine, Life.break_with_its_waiver, Life.swap_the_model),
]
GUILTY = [
    *(Life.break_one, Life.break_several, Life.hang, Life.break_and_lengthen_timeouts, Life.break_and_reword),
    *(Life.break_and_waive_another, Life.botch_a_swap),
]
