"""Run over all accounts, once or again and again. One account's failure does not stop the rest."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NoReturn

from spamd.base.errors import SpamdError
from spamd.bayes.score import Label
from spamd.mailboxes import Role
from spamd.store import StoreError
from spamd.store.records import NewerFormat
from spamd.sync.source import Account, ServerBusy
from spamd.sync.syncer import Report, Syncer

# Learning folder labels needs a fit. They have waited a week already, so they are not urgent.
_SECONDS_BETWEEN_LABELS = 3600
_SECONDS_AFTER_BUSY = 900


@dataclass
class _Prospects:
    """What the accounts of one run could still teach a filter that is not ready."""

    accounts: int = 0
    has_junk: bool = False
    unripe: Counter[Label] = field(default_factory=Counter)

    def add(self, report: Report) -> None:
        self.accounts += 1
        self.has_junk |= any(place.role is Role.JUNK for place in report.survey.folders)
        self.unripe += report.plan.unripe

    def explain(self, needed: str) -> str:
        reasons = [f"not ready: the filter must learn {needed}."]
        if count := self.unripe["ham"]:
            reasons.append(f"Ham must be read and kept for a week ({count} waiting).")
        if count := self.unripe["spam"]:
            reasons.append(f"Spam must lie in Junk for a week ({count} waiting).")
        if not self.has_junk:
            reasons.append("No Junk folder was found. If it has another name, set folders.junk.")
        if self.unripe:
            reasons.append("spamd train learns such mail at once.")
        else:
            reasons.append("These accounts have no more to teach. Give other mail to spamd train.")
        return " ".join(reasons)


@dataclass
class Runs:
    syncer: Syncer
    accounts: Iterable[Account]
    show: Callable[[Account, Report], None]
    complain: Callable[[str], None]
    # When each account whose server was busy may be tried again, and what the server said.
    _resting: dict[str, tuple[float, str]] = field(default_factory=dict)

    def preview(self) -> bool:
        """Whether every folder of every account could be read."""
        return self._visit(self.syncer.preview, self.complain)

    def once(self) -> bool:
        """Whether every folder of every account could be read."""
        return self._run(self.complain)

    def forever(self, pause: int) -> NoReturn:
        """After the first run, it shows only news, and each trouble only when it begins."""
        troubles: set[str] = set()
        labels_due, is_first = time.monotonic(), True

        def complain(text: str) -> None:
            if text not in earlier:
                self.complain(text)
            troubles.add(text)

        while True:
            earlier, troubles = troubles, set()
            with_labels = time.monotonic() >= labels_due
            try:
                self._run(complain, with_labels=with_labels, only_news=not is_first)
                if with_labels:
                    labels_due = time.monotonic() + _SECONDS_BETWEEN_LABELS
            except NewerFormat:
                raise
            except SpamdError as error:
                complain(str(error))
            if earlier and not troubles:
                self.complain("working again")
            is_first = False
            time.sleep(pause)

    def _run(
        self, complain: Callable[[str], None], *, with_labels: bool = True, only_news: bool = False
    ) -> bool:
        prospects = _Prospects()

        def work(account: Account) -> Report:
            report = self.syncer.sync(account, with_labels=with_labels)
            prospects.add(report)
            return report

        succeeded = self._visit(work, complain, only_news)
        self.syncer.learn_labels()
        if with_labels and prospects.accounts and (needed := self.syncer.still_needed()):
            self.complain(prospects.explain(needed))
        return succeeded

    def _visit(
        self,
        work: Callable[[Account], Report],
        complain: Callable[[str], None],
        only_news: bool = False,
    ) -> bool:
        succeeded = True
        for account in self.accounts:
            until, trouble = self._resting.get(account.name, (0, ""))
            if time.monotonic() < until:
                complain(trouble)
                continue
            try:
                report = work(account)
            except StoreError:
                raise
            except SpamdError as error:
                complain(trouble := f"{account.name}: {error}")
                if isinstance(error, ServerBusy):
                    self._resting[account.name] = time.monotonic() + _SECONDS_AFTER_BUSY, trouble
                succeeded = False
                continue
            if report.marks.total() or report.labels.total() or not only_news:
                self.show(account, report)
            survey = report.survey
            for skipped in dict.fromkeys([*survey.failed_folders, *survey.skipped_messages]):
                complain(f"{account.name}: skipped {skipped.source}: {skipped.reason}")
            succeeded &= not survey.failed_folders
        return succeeded
