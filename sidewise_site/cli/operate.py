"""The commands that run and look after a server: `serve`, `demo`, `worker`, `doctor` and the like."""

from __future__ import annotations

import json
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import click
import waitress
from celery import signals
from django.conf import settings
from django.urls import reverse

from annotate.recruiting.channels import join_path
from sidewise.command_line import json_option
from sidewise.errors import InputError
from sidewise_site import body_limits, runner
from sidewise_site.celery import app
from sidewise_site.doctor import check_media_is_here, examine
from studies import accounts, addresses, jobs
from studies.kinds import kind_of
from studies.models import Study

EVERY_INTERFACE = ("0.0.0.0", "::")

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one."
)
alive_option = click.option(
    "--alive-file", type=click.Path(path_type=Path), help="Touched every few seconds, for a health check."
)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@port_option
@click.option("--no-jobs", is_flag=True, help="Leave jobs to `sidewise scheduler` and the workers.")
def serve(host: str, port: int, no_jobs: bool) -> None:
    """Serve the site and run jobs."""

    def greet(address: str) -> None:
        _greet(address)
        if sys.stdout.isatty():  # a log is no place for links that admit people
            for study in Study.objects.filter(status=Study.Status.OPEN).order_by("-pk")[:5]:
                click.echo(f"Annotators join “{study.name}” at {address}{join_path(study)}")

    check_media_is_here()
    _serve(host, port, greet, with_jobs=not no_jobs)


@click.command()
@port_option
def demo(port: int) -> None:
    """Load the simulated demo studies and serve them."""
    from sidewise_site.demo.load import load_demo

    def load_and_greet(address: str) -> None:
        click.echo("Preparing the demo. Everything in it is simulated.", err=True)
        studies = load_demo()
        _greet(address)
        for study in studies:
            click.echo(f"\n{study.name}")
            invitation = f"{kind_of(study).verb.capitalize()} a {kind_of(study).item}:"
            click.echo(f"  {invitation:20}{address}{join_path(study)}")
            click.echo(f"  See the dashboard:  {address}{reverse('demo-dashboard', args=[study.slug])}")

    settings.SIDEWISE_DEMO = True
    _serve("127.0.0.1", port, load_and_greet)


@click.command()
@click.option(
    "--concurrency", type=click.IntRange(1), default=2, show_default=True, help="How many jobs run at once."
)
@click.option("--queues", help="Names between commas, such as fits,services.  [default: all]")
@alive_option
def worker(concurrency: int, queues: str | None, alive_file: Path | None) -> None:
    """Run jobs in a Celery worker, beside `sidewise serve`."""
    _require_redis("A worker")
    names = {name.strip() for name in queues.split(",")} if queues else jobs.queues()
    if unknown := names - jobs.queues():
        raise InputError(
            f"There is no queue “{min(unknown)}”. There are: {', '.join(sorted(jobs.queues()))}."
        )
    if alive_file:
        signals.heartbeat_sent.connect(lambda **_: alive_file.touch(), weak=False)
    options = [f"--concurrency={concurrency}", f"--queues={','.join(sorted(names))}"]
    app.worker_main(["--quiet", "worker", *options, "--without-mingle", "--without-gossip"])


@click.command()
@alive_option
def scheduler(alive_file: Path | None) -> None:
    """Look for work every second and wake the workers, for servers that run with --no-jobs."""
    _require_redis("A scheduler")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    runner.schedule(alive_file.touch if alive_file else lambda: None)


def _require_redis(who: str) -> None:
    if not settings.REDIS_URL:
        raise InputError(f"{who} needs REDIS_URL. Without it, `sidewise serve` runs the jobs itself.")


def _greet(address: str) -> None:
    click.echo(f"Sidewise is at {address}{reverse('home')}")
    if token := accounts.invite_first_account():
        click.echo(
            f"Make the first account (the link works once): {address}{reverse('invitation', args=[token])}"
        )


def _serve(host: str, port: int, before_serving: Callable[[str], None], *, with_jobs: bool = True) -> None:
    from sidewise_site.wsgi import application

    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from error
    name = "127.0.0.1" if host in EVERY_INTERFACE else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append("*" if host in EVERY_INTERFACE and not settings.SIDEWISE_URL else name)
    addresses.remember(f"http://{name}:{listener.getsockname()[1]}")
    before_serving(addresses.site_address())
    if with_jobs:
        runner.start()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    server = waitress.create_server(
        application,
        sockets=[listener],
        threads=8,
        connection_limit=900,
        asyncore_use_poll=True,
        ident="Sidewise",
        max_request_body_size=body_limits.SMALL_BODY_BYTES + 1,
        # Unless the proxy says otherwise, so that one that says nothing causes no loop of redirects.
        url_scheme="https" if settings.SECURE_SSL_REDIRECT else "http",
        clear_untrusted_proxy_headers=False,  # SIDEWISE_PROXIES says how far they are believed
    )
    server.channel_class = body_limits.LimitedChannel
    server.run()


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the set-up. The exit status is 1 if there is a problem."""
    findings = list(examine())
    healthy = all(each.level != "problem" for each in findings)
    if as_json:
        click.echo(json.dumps({"ok": healthy, "checks": [each._asdict() for each in findings]}))
    else:
        for each in findings:
            click.echo(f"{each.level:8} {each.check:11} {each.message}")
    raise SystemExit(0 if healthy else 1)


@click.command()
@click.argument("email")
def reset_password(email: str) -> None:
    """Print a link with which the account EMAIL can choose a new password. It works once, for a day."""
    user = accounts.find_account(email)
    if user is None:
        raise InputError(f"There is no account called “{email}”.")
    click.echo(accounts.reset_link(user))
