"""spamd setup"""

import os
import shlex
from pathlib import Path

import click

from spamd.base.errors import SpamdError
from spamd.base.settings.load import SYSTEM_CONFIG
from spamd.cli.app import App, show
from spamd.cli.check import check
from spamd.learning.advice import readiness
from spamd.setup.plan import Mode, Wish, files_only, plan, plan_removal
from spamd.setup.site import Site, survey, survey_files
from spamd.setup.steps import Note, Step, apply


@click.command()
@click.option("--domain", multiple=True, metavar="NAME", help="Your mail domain. May be repeated.")
@click.option("--redis", is_flag=True, help="Use this machine's Redis. Default: SQLite.")
@click.option("--maildirs", metavar="PATTERN", help="What sync reads. Default: ask Dovecot.")
@click.option("--observe", is_flag=True, help="Change no mail. A new site starts like this.")
@click.option("--tag", is_flag=True, help="Tag spam, and have Dovecot file it into Junk.")
@click.option("--reject", type=float, metavar="THRESHOLD", help="Also reject the surest spam.")
@click.option("--remove", is_flag=True, help="Take spamd out of Postfix.")
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@click.option("--yes", is_flag=True, help="Do not ask before making the changes.")
@click.option(
    "--root",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Only write the files, under DIR. Ask nothing, and run no program.",
)
@click.pass_context
def setup(
    ctx: click.Context,
    domain: tuple[str, ...],
    redis: bool,
    maildirs: str | None,
    observe: bool,
    tag: bool,
    reject: float | None,
    remove: bool,
    dry_run: bool,
    yes: bool,
    root: Path | None,
) -> None:
    """Install spamd beside Postfix and Dovecot, with its settings in /etc/spamd/spamd.toml.

    Run it as root. It shows the changes, asks, and keeps a copy of each file that it edits.

    \b
    Example:
      spamd setup --domain example.org
      spamd setup --tag
    """
    given: dict[Mode, bool] = {"observe": observe, "tag": tag, "reject": reject is not None}
    modes = [mode for mode in given if given[mode]]
    if len(modes) + remove > 1:
        raise click.UsageError("give only one of --observe, --tag, --reject and --remove")
    if remove and root:
        raise click.UsageError("--root leaves Postfix alone, so it does not go with --remove")
    if not root and os.geteuid():
        raise SpamdError("setup needs root: run it with sudo, or try it with --root DIR")
    # Under su, the path lacks Postfix's commands. The service must be able to read what we write.
    os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    os.umask(0o022)

    try:
        site = survey_files(root) if root else survey(with_redis=redis)
    except (OSError, UnicodeError) as error:
        raise SpamdError(str(error)) from None
    if not (root or remove) and site.program.startswith(("/home/", "/root/", "/tmp/")):
        raise SpamdError(f"the service could not read {site.program}: install spamd in /opt/spamd")
    wish = Wish(domain, redis, maildirs, modes[0] if modes else None, reject)
    steps = plan_removal(site) if remove else plan(site, wish)
    _carry_out(files_only(steps, root) if root else steps, dry_run, ask=not (yes or root))
    if dry_run or root:
        return
    if remove:
        show(f"Postfix does not use spamd. To put it back, run: sudo {site.name} setup")
        return
    ctx.obj = App(SYSTEM_CONFIG, None)
    try:
        ctx.invoke(check)
    except SystemExit as end:
        mend = f"mend each problem above, and run: sudo {site.name} check"
        show(f"\nNext, {mend if end.code else _next_step(ctx.obj, site, maildirs)}")
        raise


def _carry_out(steps: list[Step], dry_run: bool, *, ask: bool) -> None:
    for line in "\n".join(map(str, steps)).splitlines():
        show(line)
    if all(isinstance(step, Note) for step in steps):
        show("There is nothing to change.")
    elif dry_run:
        show("Nothing was changed.")
    else:
        if ask:
            click.confirm("Make these changes?", abort=True)
        apply(steps)


def _next_step(app: App, site: Site, maildirs: str | None) -> str:
    settings, store = app.open()
    command = f"sudo {site.name}"
    if readiness(store, settings).level != "ok":
        mail = shlex.quote(maildirs or site.maildirs or "PATH")
        return f"teach it your users' mail: {command} train --ham {mail} --spam {mail}"
    if settings.proxy.observe:
        return f"watch its verdicts for two or three days, and then run: {command} setup --tag"
    if settings.filter.reject_threshold is None:
        return f"after a week, see whether a reject threshold is advised: {command} check"
    return f"look for good mail in the quarantine each day: {command} quarantine"
