"""Add a webhook, and send its deliveries."""

import contextlib
import secrets
import ssl
import time
from functools import cache

import httpx
from django.db import transaction

from collectors.errors import ConfigError
from dashboard.forges.client import signature
from dashboard.hooks.addresses import parse_url, resolve
from dashboard.hooks.events import ping
from dashboard.models.hooks import Delivery, Hook
from dashboard.models.projects import Project
from dashboard.outbox.sending import TURN_SECONDS, DeliveryError, asked_pause, due_among, send_due, sooner

_TIMEOUT_SECONDS = 10


def add_hook(project: Project, url: str, format: str) -> Hook:
    # A name that does not resolve now may later, and each delivery is checked anyway.
    with contextlib.suppress(OSError):
        resolve(parse_url(url))
    with transaction.atomic():
        hook = project.hooks.create(url=url, format=format, secret=secrets.token_hex(24))
        ping(hook)
    return hook


def resend(delivery: Delivery) -> None:
    """One that has ended stays in the log as it is, and a copy is sent."""
    if not Delivery.objects.filter(pk=delivery.pk, state=Delivery.State.QUEUED).update(**sooner()):
        fields = {name: getattr(delivery, name) for name in ("event", "event_id", "body", "topics")}
        delivery.hook.deliveries.create(**fields)


def due_hooks() -> list[int]:
    return list(due_among(Delivery.objects.all()).order_by("hook").values_list("hook", flat=True).distinct())


def deliver_to_hook(hook_id: int, seconds: float = TURN_SECONDS) -> None:
    send_due(Delivery.objects.filter(hook=hook_id), _deliver, seconds)


def _deliver(delivery: Delivery) -> None:
    try:
        url = parse_url(delivery.hook.url)
        response = _post(url, resolve(url), delivery)
    except ConfigError as error:
        raise DeliveryError(str(error), is_permanent=True) from None
    except httpx.TimeoutException:
        raise DeliveryError(f"It did not answer in {_TIMEOUT_SECONDS} s.") from None
    except OSError as error:
        raise DeliveryError(f"Cannot reach it: {error.strerror or error}.") from None
    except httpx.ConnectError as error:
        raise DeliveryError(f"Cannot reach it: {str(error).rpartition('] ')[2].rstrip('.')}.") from None
    except httpx.HTTPError:  # its text could quote the answer
        raise DeliveryError("It closed the connection, or does not speak HTTP.") from None
    if not response.is_success:
        # A redirect is not followed: it could lead anywhere.
        is_final = response.status_code < 500 and response.status_code not in (408, 425, 429)
        wait = asked_pause(response.headers)
        raise DeliveryError(f"It answered {response.status_code}.", is_permanent=is_final, wait_seconds=wait)


def _post(url: httpx.URL, addresses: list[str], delivery: Delivery) -> httpx.Response:
    body, now = delivery.body.encode(), int(time.time())
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": "Boundwatch",
        "Boundwatch-Event": delivery.event,
        "Boundwatch-Delivery": delivery.event_id,
        "Boundwatch-Timestamp": str(now),
        "Boundwatch-Signature": f"sha256={signature(delivery.hook.secret, b'%d.%b' % (now, body))}",
    }
    fault = httpx.ConnectError("It has no address.")
    with httpx.Client(timeout=_TIMEOUT_SECONDS, trust_env=False, verify=_certificates()) as client:
        for address in addresses:
            request = client.build_request(
                "POST",
                url.copy_with(host=address),
                content=body,
                headers=headers,
                extensions={"sni_hostname": url.raw_host.decode()},
            )
            try:
                # Its body is never read, so it can be neither endless nor shown.
                with contextlib.closing(client.send(request, stream=True)) as response:
                    return response
            except httpx.ConnectError as error:
                fault = error
    raise fault


@cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()
