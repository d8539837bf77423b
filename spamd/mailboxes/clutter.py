"""The indexes and settings that programs keep beside mail. They are passed over in silence."""

from spamd.mailboxes import proton

_NAMES = frozenset(
    {
        # Dovecot, Courier and Evolution
        *("subscriptions", ".subscriptions", "maildirfolder", "maildirsize", ".imap"),
        *("..maildir++", "folders.db"),
        # Thunderbird
        *("msgFilterRules.dat", "popstate.dat", "filterlog.html", "junklog.html"),
        *("profiles.ini", "installs.ini", "Crash Reports", "Pending Pings"),
        # Apple Mail
        *("Info.plist", "table_of_contents", "MailData"),
        proton.LABELS_FILE,
        # mbsync, notmuch and MH
        *(".uidvalidity", ".isyncuidmap.db", ".notmuch", ".mh_sequences"),
        # File managers and version control
        *(".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini", ".git", ".gitkeep"),
    }
)
_PREFIXES = (
    *("dovecot-", "dovecot.index", "dovecot.list.", "dovecot.mailbox.", ".dovecot."),
    *("courierimap", "courierpop", ".mbsyncstate", "._"),
)
_SUFFIXES = (
    *(".msf", ".mozmsgs", ".emlxpart", ".cmeta", ".ibex.index", ".ibex.index.data"),
    proton.NOTES_SUFFIX,
)


def is_clutter(name: str) -> bool:
    return name in _NAMES or name.startswith(_PREFIXES) or name.endswith(_SUFFIXES)
