"""The Overview: whether mail flows, how good the filter is, and what needs the operator."""

import time
from asyncio import to_thread
from collections import Counter

from aiohttp import web

from spamd.base.settings import Settings
from spamd.bayes.score import logit
from spamd.engine.health import Health, HealthProbe
from spamd.learning.findings import doubts
from spamd.learning.marks import entries
from spamd.learning.quality import CONFIDENCE, read_quality
from spamd.store import Store, StoreError
from spamd.store.recent import Recent
from spamd.web import charts
from spamd.web.render import render


class Overview:
    def __init__(self, store: Store, settings: Settings, health: HealthProbe) -> None:
        self._store = store
        self._settings = settings
        self._health = health

    async def show(self, request: web.Request) -> web.Response:
        health = await self._health()
        try:
            figures = await to_thread(self._figures) if health.state else None
        except StoreError as error:
            health, figures = Health(health.faults | {"store": str(error)}, None, ""), None
        return render(request, "overview", health=health, settings=self._settings, figures=figures)

    def _figures(self) -> dict[str, object]:
        seen, limits = Recent(self._store, self._settings.recent).search(), self._settings.filter
        thresholds = {"spam": limits.threshold, "reject": limits.reject_threshold}
        marks, now = entries(self._store), time.time()
        holding = {each.identity: each.mark.label for each in marks if each.standing == "holds"}
        return {
            "is_cut_short": len(seen) >= self._settings.recent.keep,
            "shortage": self._store.shortage(),
            "day": Counter(map(charts.outcome, charts.last_day(seen, now))),
            "hours": charts.per_hour(seen, now),
            "scores": charts.by_score(seen, {k: logit(p) for k, p in thresholds.items() if p}),
            "corrected": Counter(holding.values()),
            "doubted": len(doubts(self._store)),
            "latest": marks[:5],
            "quality": read_quality(self._store, limits),
            "confidence": CONFIDENCE,
        }
