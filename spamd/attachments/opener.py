"""Ask the confined process what is in a file. This blocks, and any thread may call it."""

import atexit
import math
import os
import struct
import sys
import threading
from contextlib import suppress
from subprocess import PIPE, Popen

import msgspec

from spamd.attachments.findings import HEAD, File, Finding

# The rest of the environment may hold the store's password.
_PASSED_ON = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
_NO_PROCESS = "the reader, which needs libarchive13 and libseccomp2, does not run: {}"
_DECODER = msgspec.json.Decoder(Finding)


class Opener:
    """The process starts with the first file, and ends when this one does."""

    _process: Popen[bytes] | None

    def __init__(self, module: str = "spamd.attachments.readers") -> None:
        self._module = module
        self._reset()
        atexit.register(self.close)
        os.register_at_fork(after_in_child=self._reset)

    def open(self, file: File, seconds: float) -> tuple[list[Finding], float]:
        """What was found within so much processor time, and the time that was used."""
        with self._lock:
            try:
                used, answer = self._ask(file, seconds)
            except (OSError, struct.error) as error:
                cause = self.close() or type(error).__name__
                return [("failure", _NO_PROCESS.format(cause))], math.inf
            except BaseException:
                # Half an answer may be left in the pipe.
                self.close()
                raise
        findings = []
        # The file may have taken its reader over, so the answer is data like any other mail.
        for line in answer.splitlines():
            with suppress(ValueError):
                findings.append(_DECODER.decode(line))
        return findings, used

    def close(self) -> str:
        """End the process, and return its last complaint."""
        process, self._process = self._process, None
        if not process:
            return ""
        process.kill()
        return process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._process = None

    def _ask(self, file: File, seconds: float) -> tuple[float, bytes]:
        if not self._process or self._process.poll() is not None:
            self.close()
            kept = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
            # With -P, no module is taken from the current folder.
            self._process = Popen(
                [sys.executable, "-P", "-m", self._module],
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=kept | {"LC_ALL": "C.UTF-8"},
                start_new_session=True,
            )
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        name = file.name.replace("\0", "").encode(errors="replace") + b"\0"
        requests.writelines([HEAD.pack(seconds, len(name) + len(file.data)), name, file.data])
        requests.flush()
        used, length = HEAD.unpack(answers.read(HEAD.size))
        return used, answers.read(length)


OPENER = Opener()


def fault() -> str:
    """Why no file can be opened on this system, or an empty string."""
    findings, _ = OPENER.open(File("", b""), 1)
    return "".join(cause for _, cause in findings)
