"""setup, as root on a private machine that already has other programs."""

import re

import pytest

from tests.setup.site import SETUP, Site
from tests.support.machine import Machine
from tests.support.mail import SPAM
from tests.support.processes import free_port
from tests.support.product import CORPUS


def test_beside_other_milters_a_content_filter_sieve_and_spamassassin(tmp_path, running, sink):
    milter, release, back = free_port(), free_port(), free_port()
    # This milter is down, and Postfix goes on without it.
    other = f"{{ inet:127.0.0.1:{free_port()}, default_action=accept }}"
    site = Site(
        tmp_path,
        running,
        sink,
        main=f"smtpd_milters =\n  {other}\nnon_smtpd_milters = $smtpd_milters\n",
        master=f"127.0.0.1:{back} inet n - y - - smtpd\n  -o content_filter=\n",
        dovecot="protocol lmtp {\n mail_plugins = sieve\n}\n"
        "plugin {\n sieve_before = @FOLDER@/theirs.sieve\n}",
    )
    machine, postfix = site.machine, site.postfix
    machine.run(f"""
        echo 'require "fileinto"; if header :is "X-Old" "1" {{ fileinto "Junk"; }}' \
            > {site.dovecot.folder}/theirs.sieve
        sievec {site.dovecot.folder}/theirs.sieve
        ln -s /dev/null /etc/systemd/system/spamd.service
        useradd --home-dir /var/lib/spamassassin spamd
    """)

    before = site.files()
    assert "postconf" in machine.run(f"{SETUP} --dry-run")
    assert "Aborted" in machine.run(SETUP, "n\n", status=1)
    assert site.files() == before

    # Only the first week's test takes the usual ports, so that tests can run side by side.
    ports = f"milter.listen = '127.0.0.1:{milter}'\nquarantine.release_to = '127.0.0.1:{release}'\n"
    machine.run("mkdir /etc/spamd; cat > /etc/spamd/spamd.toml", ports)
    main_cf = (postfix.folder / "main.cf").read_text()
    assert "sudo spamd-filter train" in site.run_and_reload(f"umask 077; {SETUP} --tag --yes")
    assert [copy.read_text() for copy in postfix.folder.glob("main.cf.before*")] == [main_cf]
    assert machine.run("readlink /etc/systemd/system/spamd.service") == "/dev/null\n"
    assert machine.run("stat -c %U /var/lib/spamd") == "spamd-filter\n"

    def milters():
        lines = postfix.run("postconf", "-x", "smtpd_milters", "non_smtpd_milters")
        lines += postfix.run("postconf", "-xP", "*/*/smtpd_milters")
        found = (line.partition(" =") for line in lines.splitlines())
        return {
            re.sub(r"127.0.0.1:|/inet.*", "", name): re.findall(r"\.1:(\d+)", value)
            for name, _, value in found
        }

    theirs, ours = re.findall(r"\.1:(\d+)", other), [str(milter)]
    untouched = {"non_smtpd_milters": theirs, str(back): theirs}
    inside = {"smtpd_milters": theirs + ours, str(site.submission): ours, str(release): []}
    assert milters() == untouched | inside
    machine.run(f"spamd-filter train --ham {CORPUS}/ham --spam {CORPUS}/spam")
    for raw in (SPAM, b"X-Old: 1\nSubject: hello\n\nTheir rule still works.\n"):
        assert site.send(raw)[0] == 250
        site.arrived(raw, "Junk")
    site.smtp = back
    assert site.send(again := SPAM + b"Back from the content filter.\n")[0] == 250
    assert b"X-Spam" not in site.arrived(again, "INBOX")
    assert "invalid" not in postfix.log and "Error" not in site.dovecot.log

    machine.run("postconf -e \"$(postconf spamd_milter | sed 's/accept/tempfail/')\"")
    before = site.files()
    assert "nothing to change" in machine.run(f"{SETUP} --tag")
    assert site.files() == before

    site.run_and_reload("spamd-filter setup --remove --yes")
    assert milters() == untouched | {"smtpd_milters": theirs, str(site.submission): []}
    assert "spamd" not in postfix.run("postconf", "-n")
    assert "nothing to change" in machine.run("spamd-filter setup --remove")
    site.run_and_reload("spamd-filter setup --yes")
    assert milters() == untouched | inside


@pytest.mark.parametrize("is_shared", [True, False])
def test_redis_keeps_its_data_and_another_programs_port(tmp_path, running, is_shared):
    machine = running(Machine(tmp_path, running)).install_wheel()
    # With no snapshots, a restart before appendonly would lose everything.
    machine.run("""echo 'save ""' >> /etc/redis/redis.conf""")
    machine.start_redis()
    by_port = f"redis-cli -p {machine.redis_port}"
    if is_shared:
        machine.run(f"{by_port} SET theirs kept")
    settings = "dns.lookups = false\nspamc.listen = '/run/spamd/spamc'\n"
    settings += "store.url = 'unix:///run/redis/redis-server.sock'\n"
    machine.run("mkdir /etc/spamd; cat > /etc/spamd/spamd.toml", settings)
    machine.run(f"{SETUP} --redis --yes")
    as_spamd = "runuser -u spamd -- redis-cli -s /run/redis/redis-server.sock"
    assert machine.run(f"{as_spamd} CONFIG GET appendonly").split() == ["appendonly", "yes"]
    if is_shared:
        assert machine.run(f"{by_port} GET theirs") == "kept\n"
    else:
        assert "refused" in machine.run(f"{by_port} PING", status=1)
    assert "nothing to change" in machine.run(f"{SETUP} --redis")
