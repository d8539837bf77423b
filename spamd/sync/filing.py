"""Whether an account's tagged mail is filed into Junk when it is delivered. No I/O.

If it is, tagged mail in the Inbox was rescued before sync could see it in Junk. Rules come and go,
so the answer for a message depends only on the tagged mail that arrived around the same time.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping

from spamd.sync.memory import Track

_NEIGHBOURS = 5
_LEAST_FILED = 3


class Filing:
    def __init__(self, tracks: Mapping[int, Track]) -> None:
        self._tracks = tracks
        self._tagged = sorted(
            (track.delivered_at, key) for key, track in tracks.items() if track.filed is not None
        )

    def was_in_force_for(self, fingerprint: int) -> bool:
        # Mail from the same second counts as earlier.
        end = bisect_left(self._tagged, (self._tracks[fingerprint].delivered_at, math.inf))
        earlier, later = (
            [bool(self._tracks[key].filed) for _, key in span if key != fingerprint][-_NEIGHBOURS:]
            for span in (
                self._tagged[max(end - _NEIGHBOURS - 1, 0) : end],
                self._tagged[end : end + _NEIGHBOURS],
            )
        )
        around = earlier + later
        return sum(earlier) >= _LEAST_FILED and around.count(True) >= 2 * around.count(False)
