"""What attachments cost."""

import os
import resource
import statistics
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random

import psutil
from PIL import Image

from tests.support.files import (
    archived,
    mail_with,
    pdf,
    qr_code,
    saved,
    slow_pdf,
    word_file,
    zipped,
)
from tests.support.product import Cli, Daemon
from tests.support.sink import Sink

PHOTOGRAPHS = 60


def photograph() -> bytes:
    """12 megapixels, with enough grain to be as large as a phone's."""
    shapes = Image.frombytes("RGB", (200, 150), Random(0).randbytes(90_000)).resize((4000, 3000))
    return saved(
        Image.blend(shapes, Image.effect_noise(shapes.size, 50).convert("RGB"), 0.15),
        "JPEG",
        quality=88,
    )


def cases() -> Iterator[tuple[str, dict[str, bytes], int]]:
    lines = "\n".join(f"{n} Delivery of goods as agreed, at 12.50 each" for n in range(45))
    invoice = pdf(lines, lines, link="https://shop.example/", picture=qr_code("BCD 002 1 SCT"))
    pages = {f"{n}.htm": b"<p><b>a</b>b<a href=//a.example>c.example</a>" * 9000 for n in range(9)}
    yield "An invoice: a PDF of two pages with a QR code", {"a": invoice}, 50
    yield "A Word file", {"a": word_file(lines.split())}, 50
    yield "A logo", {"a": saved(Image.radial_gradient("L"))}, 50
    yield "A photograph", {"a": photograph()}, 9
    for name, file in {
        "PDFs that take minutes to draw": slow_pdf(),
        "pictures of 29 megapixels": saved(Image.new("LA", (5400, 5400))),
        "archives of 300 MB of zeros": archived({"a": bytes(300_000_000)}, "7zip"),
        "archives full of HTML": zipped(pages),
        "archives of 2,000 files": archived({f"{n}.js": b"" for n in range(2000)}, "7zip"),
    }.items():
        yield f"100 {name}", {str(number): file for number in range(100)}, 3


def _processor_time(daemon: Daemon) -> float:
    total = 0.0
    for process in psutil.Process(daemon.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def _cost(daemon: Daemon, raw: bytes, repeats: int) -> tuple[float, float]:
    """The median delay and the mean processor time of one message, in milliseconds."""
    daemon.send(raw)
    before, delays = _processor_time(daemon), []
    for _ in range(repeats):
        started = time.perf_counter()
        daemon.send(raw)
        delays.append(time.perf_counter() - started)
    return 1000 * statistics.median(delays), 1000 * (_processor_time(daemon) - before) / repeats


def _training(folder: Path, file: bytes) -> float:
    """Processor time for each message, in milliseconds."""
    (folder / "ham").mkdir(parents=True)
    for number in range(PHOTOGRAPHS):
        (folder / "ham" / f"{number}.eml").write_bytes(mail_with({"a": file}, f"Day {number}"))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    # On one core `train` does not fork, so it waits for every process and their time is counted.
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    Cli(folder, str(folder / "store"))("train", "--ham", folder / "ham")
    os.sched_setaffinity(0, cores)
    return 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / PHOTOGRAPHS


def table(scratch: Path) -> Iterator[list[str]]:
    """Each row is set against the same message with files of no known kind."""
    yield ["Attached", "Added delay, ms", "Added processor time, ms"]
    with (
        Sink(keep=False) as sink,
        Daemon(scratch, str(scratch / "store"), sink.address, "--workers", "1") as daemon,
    ):
        for name, files, repeats in cases():
            blank = {name: bytes(len(data)) for name, data in files.items()}
            costs = [_cost(daemon, mail_with(each), repeats) for each in (files, blank)]
            yield [name, *[f"{ours - plain:,.0f}" for ours, plain in zip(*costs, strict=True)]]
    file = photograph()
    ours, plain = (
        _training(scratch / "photographs", file),
        _training(scratch / "plain", bytes(len(file))),
    )
    yield [
        f"A photograph of {len(file) / 1e6:.1f} MB, in `train`",
        "",
        f"{ours - plain:,.0f}, to {plain:,.0f}",
    ]
