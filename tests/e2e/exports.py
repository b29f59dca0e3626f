"""What the tests of exports and marks share: recordings, each made once, and a browser."""

import csv
import functools
import gzip
import json
import re
import shutil
from contextlib import contextmanager

import pytest

import support
from synthetic_samples import Samples

SHOP_FUNCTIONS = "serve,parse,store,flush,descend,stock,idle"
SHOP_CALLS = dict(serve=100, parse=100, store=100, flush=1, descend=4, stock=10, idle=1)
EVENTS = "context-switches,page-faults,cpu-time-ns"

# New names for two of the shop's functions, and for one of its threads.
MARKUP_NAME = "odd</script><img src=x onerror=document.title='ran'>\"&lt;]]><!--{{script}}"
BYTES_NAME = b"odd;\x1b[31m\n\xff\xef\xbf\xbf 12"
MARKUP_THREAD = "<b>\"t\\</b>"

WINDOW = (1500, 1100)
NAMES = "#functions tbody td:first-child"


def record(command, functions, **settings):
    env = {"HWPROF_EVENTS": EVENTS} | {f"HWPROF_{key.upper()}": v for key, v in settings.items()}
    run = support.profile(command, functions, support.scratch_directory(), env=env)
    assert run.returncode == 0, run.stderr
    return run


@functools.cache
def shop(**settings):
    """A run of export/shop.c; `stacks="all"` sets HWPROF_STACKS, and so on."""
    return record([support.build("export/shop.c")], SHOP_FUNCTIONS, **settings)


def copy_of_shop():
    return shutil.copy(support.build("export/shop.c"), support.scratch_directory())


@functools.cache
def hostile():
    program = copy_of_shop()
    names = {"flush": MARKUP_NAME, "stock": BYTES_NAME.decode(errors="surrogateescape")}
    renames = [f"--redefine-sym={old}={new}" for old, new in names.items()]
    support.run([support.need("objcopy"), "--strip-debug", *renames, program], check=True)
    return record([program, MARKUP_THREAD], "serve,odd*")


@functools.cache
def many(count):
    """A run in which each of `count` functions is called, in groups of 100 under one more."""
    source = support.scratch_directory() / "many.c"
    lines = ["static volatile int sink;"]
    for group in range(count // 100):
        names = [f"work_{group}_{member}" for member in range(99)]
        lines += [f"void {name}(int n) {{ while (n--) sink++; }}" for name in names]
        calls = " ".join(f"{name}(n * {i % 7 + 1});" for i, name in enumerate(names))
        lines.append(f"void work_{group}(int n) {{ {calls} }}")
    calls = " ".join(f"work_{group}(n * {group + 1});" for group in range(count // 100))
    lines.append(f"int main(void) {{ for (int n = 1; n <= 10; n++) {{ {calls} }} }}")
    source.write_text("\n".join(lines))
    return record([support.build(source, "-O0")], "work_*")


def saved(recording):
    """A synthetic recording, as a run."""
    directory = support.scratch_directory()
    recording.save(directory / "synthetic.hwp")
    return support.Run(0, "", "", directory)


@functools.cache
def sampled():
    """A synthetic run: 1,000 ms on the CPU, 250 ms of waits in the middle of work, 2 s idle."""
    samples = Samples(lost=7)
    main, worker = samples.thread("app"), samples.thread("worker")
    main.on_cpu("main:5;serve:10;parse:20", 100)
    main.on_cpu("main:5;serve:10;parse:21;+next_token:40", 300)
    main.on_cpu("main:5;serve:11;walk:50;walk:50;walk:51", 200)
    main.waiting("main:5;serve:12;commit:60", "fsync", 200).runnable("main:5;serve:10;parse:20", 50)
    worker.on_cpu("work:70;compress:80;deflate@/lib/libz.so#deflate.c:9", 400)
    worker.waiting("work:71;next_job:90", "futex", 2000)
    return saved(samples)


@functools.cache
def measured_and_sampled():
    """burn() is measured, and spends 200 ms on the CPU."""
    directory = support.scratch_directory()
    options = ["--no-report", "--sample", "999", "-f", "burn,nap", "-o", f"{directory}/"]
    program = support.build("live/obedient.c")
    support.hwprof("record", *options, "--", program, input="burn 200\nnap 50\n", check=True)
    return support.Run(0, "", "", directory)


def export(run, name, *options):
    """Exports to a new file, whose name decides the format."""
    path = support.scratch_directory() / name
    support.hwprof("export", "-o", path, *options, *run.recordings, check=True)
    return path


def shown(run, *words):
    return support.hwprof(*words, *run.recordings, check=True).stdout


def line_of(run, style, name):
    """The cells of a function's line in a table or tree, and the marks after its name."""
    lines = shown(run, "report", "--format", style).split("\n\n")[0].splitlines()
    (line,) = [each for each in lines if re.search(rf"  {re.escape(name)}( \[|$)", each)]
    return re.split(r"  +", line.strip())


def sheet(run):
    rows = csv.DictReader(shown(run, "report", "--format", "csv").splitlines())
    return {row["name"]: row for row in rows}


def exported(run, name, *options):
    data = export(run, name, *options).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode(errors="replace")


def figures(run, event, part):
    """By function name, from the JSON report."""
    rows = run.report()["functions"]
    return {row["name"]: row["counters"][event][part] for row in rows}


class Browser:
    """Headless Chromium, which can resolve no host name, and reaches only loopback."""

    def __init__(self, driver):
        self.driver, self.size = driver, WINDOW

    def open(self, path, fragment=""):
        self.driver.get("about:blank")
        self.requests()
        self.errors()
        self.driver.get((path if isinstance(path, str) else path.as_uri()) + fragment)

    def resize(self, width, height):
        if self.size != (width, height):
            self.driver.set_window_size(width, height)
        self.size = (width, height)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def until(self, condition):
        waits = pytest.importorskip("selenium.webdriver.support.wait")
        waits.WebDriverWait(self.driver, support.TIMEOUT_S, 0.02).until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector, text=None):
        found = self.all(selector)
        return found[0 if text is None else self.texts(selector).index(text)]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.driver.execute_script(script, selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def actions(self):
        return pytest.importorskip("selenium.webdriver").ActionChains(self.driver, duration=0)

    def requests(self):
        """The addresses that were asked for since the last call."""
        log = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        sent = [entry for entry in log if entry["method"] == "Network.requestWillBeSent"]
        return [entry["params"]["request"]["url"] for entry in sent]

    def errors(self):
        """Exceptions, and what the content security policy refused, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


def choose_event(page, name):
    page.one("#events button", name).click()


def width(page, name):
    """A frame's part of the flame graph."""
    return page.one(".frame", name).rect["width"] / page.one(".frame", "all").rect["width"]


def table(page, box):
    heads, cells = page.texts(f"{box} th"), page.texts(f"{box} td")
    return [dict(zip(heads, cells[i:])) for i in range(0, len(cells), len(heads))]


@contextmanager
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = support.need("chromium")
    options.add_argument("--headless=new")
    options.add_argument("--no-sandbox")  # containers lack what the sandbox needs
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--disable-background-networking")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument(f"--window-size={WINDOW[0]},{WINDOW[1]}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(support.need("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield Browser(driver)
