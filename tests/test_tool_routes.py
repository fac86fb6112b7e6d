"""By any ordinary route, a mocked tool does not run and a tracked one is seen. TOOLS_PYTHON picks the interpreter."""

import os
import sys

import pytest

from tests.conftest import OK

pytestmark = pytest.mark.warm

PYTHON = ("--python", os.environ.get("TOOLS_PYTHON", sys.executable))

SHOP = """
    import asyncio, functools, os
    from concurrent.futures import ThreadPoolExecutor

    def real(order):
        with open(os.environ["RAN"], "a") as ran:
            ran.write(f"{order} ")
        return "real"

    def logged(f):
        @functools.wraps(f)
        def wrapper(*args, **kwargs): return f(*args, **kwargs)
        return wrapper

    def bare(f):
        def wrapper(*args, **kwargs): return f(*args, **kwargs)
        return wrapper

    def retried(times, log):
        def decorate(f):
            def wrapper(*args, **kwargs):
                for _ in range(times): log(args); result = f(*args, **kwargs)
                return result
            return wrapper
        return decorate
    def log(args): pass
    def attempt(order): return real(order)

    def threaded(f):
        @functools.wraps(f)
        def wrapper(*args):
            with ThreadPoolExecutor(1) as pool: return pool.submit(f, *args).result()
        return wrapper

    def blocking(f):
        @functools.wraps(f)
        def wrapper(*args): return asyncio.run(f(*args))
        return wrapper

    class Memo:
        def __init__(self, f): self.f, self.known = f, {}
        def __call__(self, *args):
            if args not in self.known: self.known[args] = self.f(*args)
            return self.known[args]

    class Bank:
        def __init__(self, region="eu"): self.region = region
        def refund(self, order): return real(order)
        @staticmethod
        def static(order): return real(order)
        @functools.lru_cache(None)
        def quote(self, order): return real(order)
    class Override(Bank):
        def refund(self, order): return real(order)
        @staticmethod
        def static(order): return real(order)
    class Mixin:
        def refund(self, order): return real(order)
    class Mixed(Mixin, Bank): pass
    class Polite(Bank):
        def refund(self, order): return super().refund(order)

    def make(rate):
        def made(order, note="none"):
            "Made."
            return rate and real(order)
        return made

    def make_void(user): return lambda order: user and real(order)
    def wrapped(order): return real(order)
    def do_unwrapped(order): return real(order)
    def charge(client, order, currency=None): return real(order)
    def plain(order): return real(order)
    def memo(order): return real(order)
    def adapted(db, order): return real(order)
    @threaded
    def in_thread(order): return real(order)
    @blocking
    async def blocks(order): return real(order)
    @logged
    async def awaits(order): return real(order)
    @functools.lru_cache(None)
    def cached(order): return real(order)
    def items(order): yield real(order)
    async def stream(order): yield real(order)

    BANK, EARLY, MEMO = Bank(), make(3), Memo(memo)
    TOOLS = {
        "refund": BANK.refund, "static": Bank.static, "quote": BANK.quote, "made": make(2), "wrapped": logged(wrapped),
        "unwrapped": bare(do_unwrapped), "pay": functools.partial(charge, Bank(), currency="EUR"), "plain": plain,
        "memo": MEMO, "adapted": lambda order: adapted(None, order), "in_thread": in_thread, "blocks": blocks,
        "awaits": awaits, "cached": cached, "items": items, "stream": stream, "void": make_void("ann"),
        "retried": retried(2, log)(attempt),
    }
"""

ROUTER = """
    import asyncio, importlib, importlib.util, multiprocessing, pickle, subprocess, sys, threading, time
    from concurrent.futures import ProcessPoolExecutor
    import shop
    from shop import *
    os.environ["PYTHONPATH"] = os.path.dirname(__file__)

    def late(): return type("Late", (Bank,), {"refund": lambda self, order: real(order)})()
    def second():
        spec = importlib.util.spec_from_file_location("second", shop.__file__)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module
    def pooled(method, tool, order):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            return pool.submit(tool, order).result()
    def program(order):
        code = f"import shop; print(shop.plain({order}), end='')"
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    async def drain(stream): return "".join([item async for item in stream])

    def run(prompt):
        route, _, order = prompt.rpartition(" # ")
        return eval(route, globals(), {"n": int(order)})
"""

ROUTES = {
    "Bank('us').refund(n)": "refund",
    "Override().refund(n)": "refund",
    "Polite().refund(n)": "refund",
    "Mixed().refund(n)": "refund",
    "make_void('bob')(n)": "void",
    "attempt(n)": "retried",
    "log(n) or TOOLS['retried'](n)": "retried",
    "late().refund(n)": "refund",
    "Override.static(n)": "static",
    "Bank().quote(n)": "quote",
    "EARLY(n)": "made",
    "make(5)(n)": "made",
    "wrapped(n)": "wrapped",
    "TOOLS['wrapped'](n)": "wrapped",
    "do_unwrapped(n)": "unwrapped",
    "TOOLS['unwrapped'](n)": "unwrapped",
    "charge(Bank('us'), n)": "pay",
    "TOOLS['pay'](n)": "pay",
    "memo(n)": "memo",
    "MEMO(n)": "memo",
    "adapted(None, n)": "adapted",
    "in_thread(n)": "in_thread",
    "blocks(n)": "blocks",
    "asyncio.run(awaits(n))": "awaits",
    "asyncio.run(TOOLS['awaits'](n))": "awaits",
    "cached.__wrapped__(n)": "cached",
    "''.join(items(n))": "items",
    "asyncio.run(drain(stream(n)))": "stream",
    "importlib.reload(shop).plain(n)": "plain",
    "second().Bank().refund(n)": "refund",
    "second().make(1)(n)": "made",
    "pickle.loads(pickle.dumps(TOOLS['plain']))(n)": "plain",
    "pooled('fork', plain, n)": "plain",
    "pooled('spawn', TOOLS['plain'], n)": "plain",
    "pooled('forkserver', BANK.refund, n)": "refund",
    "program(n)": "plain",
}


def run(project, cases, agent=None, **settings):
    """The result, and the orders for which a real tool ran."""
    project.suite(cases, {"tools": "agent:TOOLS", **(agent or {})}, **settings)
    ran = project.write("ran", "")
    short = project.root.parents[1]  # or the path of forkserver's socket is too long
    return project.run(*PYTHON, env={"RAN": str(ran), "TMPDIR": str(short)}), set(ran.read_text().split())


def test_every_route_is_seen_once_and_mocked(project):
    project.write("shop.py", SHOP)
    project.agent(ROUTER)
    cases = {}
    for route, tool in ROUTES.items():
        for order, answer, mocks in ((1, "real", {}), (2, "canned", {"mock_tools": {tool: "canned"}})):
            cases[f"{route} # {order}"] = mocks | {
                "expected_output": answer,
                "expected_tools_called": [{"name": tool, "args": {"order": order}}],
                "expected_tool_output_contains": [answer],
            }
    result, ran = run(project, cases)
    assert {name: result.why(name) for name, status in result.statuses.items() if status != "passed"} == {}
    assert (result.code, ran) == (0, {"1"}), result


def test_shared_code_keeps_its_names_and_gets_past_no_mock_or_ban(project):
    project.write("shop.py", SHOP)
    project.agent(
        ROUTER
        + """
    import functools, runpy
    def request(path, order): return real(order)
    def helper(order): return "helped"
    def using(post):
        def notify(order): return post(order)
        return notify
    def quietly(f, *args):
        try: return f(*args)
        except Exception: return "ok"
    class Base:
        def go(self, order): return "went"
    class Search(Base): pass
    class Unlisted(Base): pass
    TOOLS |= {name: functools.partial(request, name) for name in ("get", "put")}
    TOOLS |= {"us": Bank("us").refund, "notify": using(helper), "search": Search().go, "synonym": plain}
    """
    )
    everything = {"mock_tools": dict.fromkeys(["wrapped", "unwrapped", "notify", "search"], "x")}
    innocent = {"expected_tools_called": [], "forbidden_tools": ["*"], **everything}
    passed = {
        "request('put', n) # 1": {"expected_tools_called": ["put"], "mock_tools": {"get": "x"}},
        "Bank('us').refund(n) # 1": {"expected_tools_called": ["us"], "mock_tools": {"refund": "x"}},
        "TOOLS['synonym'](n) # 1": {"expected_tools_called": ["synonym"], "forbidden_tools": ["plain"]},
        "plain(n) # 2": {"expected_tools_called": ["synonym"], "mock_tools": {"synonym": "x"}},
        "request('health', n) # 1": {"expected_tools_called": []},
        "[logged(helper)(n), bare(helper)(n), helper(n), Unlisted().go(n)] # 1": innocent,
    }
    refused = {
        "quietly(request, 'health', n) # 2": {"mock_tools": {"get": "x"}, **OK},
        "quietly(Bank('uk').refund, n) # 2": {"forbidden_tools": ["u*"]},
        "quietly(pooled, 'fork', Bank('uk').refund, n) # 2": {"forbidden_tools": ["us"]},
        "subprocess.call([sys.executable, shop.__file__]) and 'ok' # 2": OK,
        "quietly(runpy.run_path, shop.__file__) # 2": OK,
    }
    result, ran = run(project, passed | refused)
    assert result.statuses == dict.fromkeys(passed, "passed") | dict.fromkeys(refused, "error"), result
    assert "request, shared by get" in result.why("quietly(request, 'health', n) # 2")
    assert ran == {"1"}


def test_tracking_does_not_change_the_agent(project):
    project.agent('''
        import asyncio, functools, inspect, pickle, sys

        def make(rate):
            def made(a, /, b=1, *c, d, e=2, **f):
                """Made."""
                return [rate, a, b, c, d, e, f]
            return made
        def usual(x: int, y="y", *, z="z") -> str:
            """Usual."""
            return y + z
        def deep(n): return n and deep(n - 1)
        def endless(): endless()
        def echo():
            try: yield (yield 1)
            except KeyError: yield "caught"
        async def stream():
            try: yield (yield 1)
            except KeyError: yield "caught"
        async def wait(): pass
        @functools.lru_cache(None)
        def cached(x): return object()
        WARM, OUT_OF_REACH = cached(1), (cached,)
        class Bank:
            def refund(self, order: int = 1): pass
        TOOLS = [Bank().refund, make(1), usual, deep, endless, echo, stream, wait, cached]

        def looks(f):
            kinds = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
            return [f.__name__, f.__doc__, inspect.signature(f), inspect.getsource(f), [kind(f) for kind in kinds]]
        def rewrapped(): return functools.wraps(Bank().refund)(lambda *args: None)
        def all_looks(): return [looks(f) for f in (*TOOLS, usual, echo, stream, wait, make(2), rewrapped())]
        def insides():
            return inspect.getfullargspec(usual), usual.__defaults__, usual.__kwdefaults__, make(2).__qualname__
        BEFORE = all_looks(), insides()

        async def run(prompt):
            if prompt == "mocked":
                return [cached(1), OUT_OF_REACH[0](1), list(echo())]
            if prompt == "deep":
                try: endless()
                except RecursionError: return deep(900)
            assert (all_looks(), insides()) == BEFORE and "z" in usual.__code__.co_varnames
            assert make(2)(0, d=4, g=5) == [2, 0, 1, (), 4, 2, {"g": 5}]
            assert pickle.loads(pickle.dumps(usual)) is usual and pickle.loads(pickle.dumps(cached)) is cached
            assert cached(1) is WARM and cached.cache_info().hits == 1
            def tracer(frame, *_): return dict(frame.f_locals) and tracer
            sys.settrace(tracer)
            assert usual(1) == "yz"
            sys.settrace(None)
            e, s = echo(), stream()
            assert [next(e), e.send(2), e.throw(KeyError())] == [1, 2, "caught"]
            assert [await s.asend(None), await s.asend(2), await s.athrow(KeyError())] == [1, 2, "caught"]
            e.close(), await s.aclose()
            return "ok"
    ''')
    cases = {
        "real": {"expected_tools_called": ["made", "cached", "usual", "echo", "stream"]},
        "deep": {"expected_output": 0},
        "mocked": {"mock_tools": {"cached": "x", "echo": {"result": [1, 2]}}, "expected_output": ["x", "x", [1, 2]]},
    }
    result, _ = run(project, cases)
    assert result.code == 0, result
    calls = result.whole_traces("real")[0]["turns"][0]["tool_calls"]
    assert [calls[2]["args"], calls[3]["result"], calls[4]["result"]] == [{"x": 1}, *[[1, 2, "caught"]] * 2]


def test_a_copy_of_a_tools_file_is_mocked_or_refused(project):
    project.write("shop.py", "import os\ndef refund(n): open(os.environ['RAN'], 'a').write('ran')\nTOOLS = [refund]\n")
    project.write("job.py", "from shop import refund\nrefund(7)")
    project.agent("""
        import importlib, runpy, shutil, subprocess, sys
        def python(*args): subprocess.call([sys.executable, *args])
        def load(name): return sys.path.insert(0, ".") or importlib.import_module(name)
        def again(): return sys.modules.pop("shop") and load("shop")
        def edit():
            text = open("shop.py").read()
            with open("shop.py", "w") as file: file.write("# edited\\n" + text)
        def run(prompt):
            exec(prompt)
            return "ok"
    """)
    seen = [
        "python('job.py')",
        "again().refund(7)",
        "shutil.copy('shop.py', 'twin.py'); python('-c', 'import twin; twin.refund(7)')",
    ]
    refused = ["python('shop.py')", "runpy.run_path('shop.py')", "edit(); python('job.py')", "edit(); again()"]
    result, ran = run(project, dict.fromkeys(seen + refused, BANNED), {"tools": "shop:TOOLS"}, workspace=["*.py"])
    assert result.statuses == dict.fromkeys(seen, "failed") | dict.fromkeys(refused, "error"), result
    assert not ran
    assert all(("edited copy" if "edit" in name else "without importing") in result.why(name) for name in refused)


# The standard library's `sched` stands in for a framework: until it calls the tool, no frame is the project's.
LATE = """
    import asyncio, multiprocessing, os, sched, subprocess, sys, threading, time
    from concurrent.futures import ThreadPoolExecutor
    from multiprocessing.pool import ThreadPool

    def refund(order):
        with open(os.environ["RAN"], "a") as ran: ran.write("ran")
    TOOLS = [refund]
    POOL, TASKS = ThreadPoolExecutor(1), []

    def later(seconds=0.05): time.sleep(seconds), refund(7)
    async def soon(): await asyncio.sleep(0.05), refund(7)
    def beat():
        while True: time.sleep(0.05)
    def framework(seconds=0.05):
        (plan := sched.scheduler()).enter(seconds, 0, refund, [7])
        return plan.run
    def pay(): refund(7)
    class Clerk:
        def __init__(self): self.tools = TOOLS
        def settle(self): pay()
        def slowly(self): time.sleep(60), self.settle()
        def beat(self): beat()
    PROGRAM = [sys.executable, "-c", "import agent; agent.refund(7)"]

    async def run(prompt):
        if prompt == "library thread": threading.Thread(target=subprocess.call, args=[PROGRAM]).start()
        if prompt == "library job": POOL.submit(subprocess.call, PROGRAM)
        if prompt == "library task": TASKS.append(asyncio.create_task(asyncio.to_thread(subprocess.call, PROGRAM)))
        if prompt == "library's own": TASKS.append(pool := ThreadPool(1)), pool.apply_async(framework())
        if prompt == "callback": asyncio.get_running_loop().call_later(0.05, pay)
        if prompt == "slow library": threading.Thread(target=framework(60)).start()
        if prompt == "slow helper": threading.Thread(target=Clerk().slowly).start()
        if prompt == "housekeeping":
            TASKS.append(ThreadPool(1)), POOL.submit(int).result()
            threading.Thread(target=asyncio.new_event_loop().run_forever, daemon=True).start()
        if prompt in ("housekeeping", "same host"): return len(TASKS)
        if prompt == "thread": threading.Thread(target=later, daemon=True).start()
        if prompt == "timer": threading.Timer(0.05, refund, [7]).start()
        if prompt == "pool": POOL.submit(later)
        if prompt == "task": TASKS.append(asyncio.ensure_future(soon()))
        if prompt == "mapped task": TASKS.append(asyncio.ensure_future(asyncio.to_thread(TOOLS[0], 7)))
        if prompt == "process": multiprocessing.get_context("fork").Process(target=later).start()
        if prompt == "much later": threading.Thread(target=later, args=[60]).start()
        if prompt == "heartbeat": threading.Thread(target=Clerk().beat, daemon=True).start()
        return f"ok {threading.active_count()}"
"""
BANNED = {"forbidden_tools": ["refund"], "mock_tools": {"refund": "canned"}}


def test_a_call_after_the_answer_belongs_to_its_turn(project):
    project.agent(LATE)
    failed = dict.fromkeys(["thread", "timer", "pool", "task", "mapped task", "process", "callback"], BANNED)
    failed |= dict.fromkeys(["library thread", "library job", "library task", "library's own"], BANNED)
    failed["first turn"] = {
        "turns": [{"prompt": "thread", "forbidden_tools": ["refund"]}, {"prompt": "bye"}],
        "mock_tools": {"refund": "canned"},
    }
    slow = dict.fromkeys(["much later", "slow library", "slow helper"], BANNED)
    cases = slow | {"heartbeat": BANNED | {"timeout_sec": 1.5}} | failed
    result, ran = run(project, cases, limits={"concurrency": 6})
    expected = dict.fromkeys(failed, "failed") | dict.fromkeys(slow, "error") | {"heartbeat": "passed"}
    assert result.statuses == expected, result
    assert not ran


def test_a_worker_with_work_left_running_is_not_reused(project):
    project.agent(LATE)
    idle = dict.fromkeys(["housekeeping", "same host"], BANNED | {"expected_output": 1})
    cases = idle | {"slow library": OK, "next": {"expected_output": "ok 1"}}
    assert run(project, cases, {"isolation": "reuse"}, limits={"concurrency": 1})[0].code == 0


@pytest.mark.parametrize(
    ("tools", "said"),
    [
        ("{'refund': os.remove}", "written in C"),
        ("[refund, refund]", "a second tool called refund"),
        ("[refund, lambda: 1]", "item 2 of agent:TOOLS has no name"),
        ("{refund}", "a dict or a list"),
        ("[refund]; POOL = multiprocessing.get_context('fork').Pool(1)", "starts processes as it is imported"),
    ],
)
def test_what_cannot_be_guarded_is_refused_before_any_trial(project, tools, said):
    project.agent(f"import multiprocessing, os\ndef refund(): pass\ndef run(prompt): pass\nTOOLS = {tools}")
    result, _ = run(project, {"a": BANNED})
    assert (result.code, said in result.stderr) == (2, True), result


def test_a_reported_call_that_got_round_a_mock_is_not_judged(project):
    project.agent("""
        def refund(order): pass
        TOOLS = [refund]
        def run(prompt):
            return {"output": "ok", "tool_calls": [{"name": "refund", "args": {"order": 7}, "result": "real"}]}
    """)
    result, _ = run(project, {"mocked": {"mock_tools": {"refund": "canned"}, **OK}, "not mocked": OK})
    assert result.statuses == {"mocked": "error", "not mocked": "passed"}
    assert "got round a mock" in result.why("mocked")


def test_a_trace_holds_each_call_whole(project):
    project.agent("""
        def echo(text): return text * 2
        TOOLS = [echo]
        def run(prompt):
            echo("long " * 5000), echo("short")
            return {"output": "ok", "tool_calls": [{"name": "echo", "args": {"text": "short"}}]}
    """)
    result, _ = run(project, {"a": {"forbidden_tools": [{"name": "echo", "args": {"text": "long " * 5000}}]}})
    first, second = result.whole_traces("a")[0]["turns"][0]["tool_calls"]
    assert result.statuses == {"a": "failed"}
    assert (first["args"], first["result"]) == ({"text": "long " * 5000}, "long " * 10000)
    assert (first["seen_by"], second["seen_by"]) == (["tracker"], ["tracker", "result"])
    assert all(isinstance(call[key], float) for call in (first, second) for key in ("started", "seconds"))


def test_a_child_with_an_environment_of_its_own_joins_the_trial(project):
    project.write("shop.py", "def refund(order): return 'real'\nTOOLS = [refund]")
    project.agent("""
        import os, subprocess, sys
        def run(prompt):
            own = {"PYTHONPATH": os.path.dirname(__file__)}
            return subprocess.check_output([sys.executable, "-c", "import shop; print(shop.refund(7))"], env=own)
    """)
    case = {"mock_tools": {"refund": "canned"}, "expected_output": "canned\n", "expected_tool": "refund"}
    project.suite({"a": case}, {"tools": "shop:TOOLS"})
    assert project.run().statuses == {"a": "passed"}


def test_a_decorator_that_puts_its_own_argument_first(project):
    project.agent("""
        import functools
        def with_database(tool):
            return functools.wraps(tool)(lambda *args, **kwargs: tool("postgres", *args, **kwargs))

        @with_database
        def refund(database, order, amount=1): return "ok"
        TOOLS = [refund]
        def run(prompt): return refund(7, 9999)
    """)
    call = {"name": "refund", "args": {"order": 7, "amount": 9999}}
    project.suite(
        {"banned": {"forbidden_tools": [call]}, "seen": {"expected_tools_called": [call]}}, {"tools": "agent:TOOLS"}
    )
    assert project.run().statuses == {"banned": "failed", "seen": "passed"}
