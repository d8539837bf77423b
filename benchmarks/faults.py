"""Does spamd keep its promises under faults and load? docs/reliability.md has the method."""

import io
import random
import resource
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path

import click

from benchmarks.reliability.ledger import BETRAYALS
from benchmarks.reliability.reconcile import late_growth, reconcile
from benchmarks.reliability.senders import CLIENTS, PATIENCE_SECONDS, Senders
from benchmarks.reliability.site import SHORT_TIMEOUTS, MilterSite, Site
from tests.support.product import Dialogue

MESSAGES = {"faults": 20_000, "idle": 5000, "memory": 100_000}
SITES = {"proxy": Site, "milter": MilterSite}
MESSAGES_PER_ROUND = 2000
# A round of faults takes about half a minute, however much mail it has.
MAX_ROUNDS = 20
MAX_GROWTH_MB = 5
_MEMORY_SAMPLES = 100


@click.command()
@click.argument("mode", type=click.Choice(list(MESSAGES)), default="faults")
@click.option("--door", type=click.Choice([*SITES, "both"]), default="proxy", show_default=True)
@click.option("--messages", type=click.IntRange(200), help="Default: 20,000, 5,000 or 100,000.")
@click.option("--connections", default=1000, show_default=True, help="Held in the idle mode.")
@click.option("--betray", type=click.Choice(BETRAYALS), help="Make the upstream misbehave.")
def main(mode: str, door: str, messages: int | None, connections: int, betray: str | None) -> None:
    """Send numbered mail through a real daemon, then reconcile. Exits with 1 on a breach."""
    if door != "proxy" and mode == "idle":
        raise click.UsageError("idle clients reach only the proxy")
    doors = list(SITES) if door == "both" else [door]
    run = partial(report, mode, (messages or MESSAGES[mode]) // len(doors), connections, betray)
    # Side by side, so that one door has the processors while the other waits for a fault to end.
    with ProcessPoolExecutor(len(doors)) as pool:
        reports = "\n".join(pool.map(run, doors))
    click.echo(reports, nl=False)
    raise SystemExit("BREACH" in reports)


def report(mode: str, count: int, connections: int, betray: str | None, door: str) -> str:
    with redirect_stdout(io.StringIO()) as text:
        show("door", door)
        with rate("messages a second, all told", count):
            breaches = run_site(mode, count, connections, betray, door)
        for breach in breaches:
            show("BREACH", breach)
    return text.getvalue()


def run_site(mode: str, count: int, connections: int, betray: str | None, door: str) -> list[str]:
    faulty = mode == "faults"
    workers, config = (2, SHORT_TIMEOUTS[door]) if faulty else (1, "")
    with (
        tempfile.TemporaryDirectory(prefix="faults") as folder,
        SITES[door](Path(folder), workers, config, betray or "") as site,
    ):
        with Senders(site.port, dropping=faulty) as senders:
            if faulty:
                breaches = list(break_things(site, senders, count))
            elif mode == "idle":
                breaches = list(hold_idle(site, senders, count, connections))
            else:
                breaches = list(watch_memory(site, senders, count))
        return [*breaches, *settle_up(site, senders, count)]


def break_things(site: Site, senders: Senders, count: int) -> Iterator[str]:
    faults = site.faults()
    plan = list(faults) * min(max(1, count // MESSAGES_PER_ROUND), MAX_ROUNDS)
    random.Random(0).shuffle(plan)
    share = count // (len(plan) + 1)
    done, felt = Counter[str](), Counter[str]()
    for number, name in enumerate(plan, 1):
        strike, symptom = faults[name]
        symptom = symptom or (lambda: len(senders.retried) + site.unchecked())
        senders.send_up_to(senders.queued + share // 3)
        # Strike while every client has a message in hand.
        senders.wait(leaving=2 * CLIENTS)
        before = symptom()
        with strike():
            done[name] += 1
            senders.send_up_to(senders.queued + share // 3)
            deadline = time.monotonic() + 2 * PATIENCE_SECONDS
            while symptom() == before and time.monotonic() < deadline:
                time.sleep(0.05)
            felt[name] += symptom() > before
        senders.send_up_to(senders.queued + share // 3)
        if number % len(faults) == 0:
            click.echo(f"{time.strftime('%X')} {len(senders.told):,} of {count:,}", err=True)
        if not senders.wait():
            yield f"mail did not flow again after: {name}"
            return
    before, last = site.unchecked(), count - senders.queued
    senders.send_up_to(count)
    senders.wait()
    if site.unchecked() - before >= last:
        yield "the filter gave no verdict after the last fault"
    for name in faults:
        show(name, f"{done[name]} times, {felt[name]} of them felt by mail")
    show("client dropped within a message", len(senders.dropped_within))
    show("client dropped before the reply", len(senders.dropped_after))


def hold_idle(site: Site, senders: Senders, count: int, connections: int) -> Iterator[str]:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with rate("messages a second, none idle", count // 2):
        senders.send_up_to(count // 2)
        senders.wait()
    before = site.megabytes()
    with ExitStack() as held:
        idlers = [held.enter_context(site.spamd.dialogue()) for _ in range(connections)]
        show("memory for the idle connections", f"{site.megabytes() - before:.1f} MB")
        with rate(f"messages a second, {connections} idle", count - count // 2):
            senders.send_up_to(count)
            senders.wait()
        alive = sum(map(_answers, idlers))
    show("idle connections still answering", alive)
    if alive < connections or senders.retried:
        yield f"{connections - alive} idle connections lost, {len(senders.retried)} retries"


def watch_memory(site: Site, senders: Senders, count: int) -> Iterator[str]:
    samples = []
    for step in range(1, _MEMORY_SAMPLES + 1):
        senders.send_up_to(count * step // _MEMORY_SAMPLES)
        if not senders.wait():
            return
        samples.append(site.megabytes())
    tenth = _MEMORY_SAMPLES // 10
    peaks = [max(samples[start : start + tenth]) for start in range(0, len(samples), tenth)]
    show("worker's peak MB in each tenth", " ".join(f"{peak:.1f}" for peak in peaks))
    show("growth in the second half", f"{late_growth(samples):.1f} MB")
    if late_growth(samples) > MAX_GROWTH_MB:
        yield f"memory grew by more than {MAX_GROWTH_MB} MB"
    if " died " in site.events():
        yield "the worker was restarted, which hides any growth"


def settle_up(site: Site, senders: Senders, count: int) -> Iterator[str]:
    reckoning = reconcile(count, senders.told, site.arrivals())
    show("answered 250", sum(outcome.code == 250 for outcome in senders.told.values()))
    show("retries", len(senders.retried))
    show("passed on without a verdict", site.unchecked())
    show("passed on without a sender check", site.unverified())
    for kind, numbers in reckoning._asdict().items():
        show(kind, len(numbers))
    show("duplicates of dropped clients", len({*reckoning.duplicates} & {*senders.dropped_after}))
    yield from reckoning.breaches()
    if crashes := [line for line in site.events().splitlines() if "Traceback" in line]:
        yield f"spamd logged {len(crashes)} errors of its own, such as {crashes[0]}"


def _answers(talk: Dialogue) -> bool:
    with suppress(OSError):
        return talk.say("NOOP")[0] == 250
    return False


@contextmanager
def rate(name: str, count: int) -> Iterator[None]:
    started = time.monotonic()
    yield
    show(name, round(count / (time.monotonic() - started)))


def show(name: str, value: object) -> None:
    click.echo(f"{name + ':':36}{value}")


if __name__ == "__main__":
    main()
