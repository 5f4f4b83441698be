"""The program behind `alert_launch`: an alert on stdin, its destination in the environment.

A URL is itself a secret, so no message here quotes more of one than its scheme, or a ping's host.
"""

import json
import os
import shutil
import subprocess
import sys
from urllib.parse import unquote, urlsplit

DESTINATION_VARIABLE = "NEXJOB_ALERT_DESTINATION"
PING_TIMEOUT = 10.0
SENDMAIL_TIMEOUT = 60.0
MAX_PING_BODY = 100_000
_PING_SUFFIXES = {"start": "/start", "success": "", "fail": "/fail"}
_APPRISE_TYPES = {"failure": "failure", "recovery": "success", "success": "success", "output": "info"}


class NotSent(Exception):
    """Its message is safe to show."""


def find_sendmail() -> str | None:
    return shutil.which("sendmail", path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/usr/lib")


def main() -> None:
    destination = os.environ.pop(DESTINATION_VARIABLE)
    alert = json.load(sys.stdin.buffer)
    body = _printable(alert.get("body") or "")
    try:
        if not destination:
            raise NotSent(
                "this alert's destination is no longer in the jobs file: put it back, or cancel the alert"
            )
        if "ping" in alert:
            _ping(destination, alert["ping"], body)
        elif "://" in destination:
            _notify(destination, alert["event"], _printable(alert["title"]), body)
        else:
            _mail(destination, _printable(alert["title"]), body)
    except NotSent as error:
        sys.exit(str(error))
    except Exception as error:  # its text may quote the URL
        sys.exit(f"the alert was not sent ({type(error).__name__}); check its destination")


def _ping(url: str, event: str, body: str) -> None:
    from base64 import b64encode
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise NotSent("a ping URL must start with http:// or https://")
    login, _, host = parts.netloc.rpartition("@")
    suffix = _PING_SUFFIXES[event]
    target = parts._replace(netloc=host, path=parts.path.rstrip("/") + suffix if suffix else parts.path)
    headers = {"User-Agent": "nexjob", "Content-Type": "text/plain; charset=utf-8"}
    request = Request(target.geturl(), body.encode()[-MAX_PING_BODY:], headers)
    if login:
        request.add_unredirected_header(
            "Authorization", f"Basic {b64encode(unquote(login).encode()).decode()}"
        )
    try:
        urlopen(request, timeout=PING_TIMEOUT).close()
    except HTTPError as error:
        raise NotSent(f"the ping to {parts.hostname} was answered with HTTP {error.code}") from None
    except OSError as error:
        cause = getattr(error, "reason", error)
        reason = getattr(cause, "strerror", None) or type(cause).__name__
        raise NotSent(f"the ping to {parts.hostname} failed: {reason}") from None


def _notify(url: str, event: str, title: str, body: str) -> None:
    import logging

    import apprise

    logging.disable()  # its warnings quote URLs
    scheme = url.partition("://")[0]
    notifier = apprise.Apprise()
    if not notifier.add(url):
        raise NotSent(f"Apprise does not accept this {scheme}:// URL; check it with `apprise --dry-run`")
    kind = apprise.NotifyType(_APPRISE_TYPES[event])
    if not notifier.notify(body or title, title, kind, body_format=apprise.NotifyFormat.TEXT):
        raise NotSent(f"the {scheme}:// service did not take the alert; `apprise -vv -b test URL` shows why")


def _mail(recipient: str, title: str, body: str) -> None:
    from email.message import EmailMessage

    sendmail = find_sendmail()
    if not sendmail:
        raise NotSent(f"mail to {recipient} needs sendmail; install a mail server, or use a mailto:// URL")
    message = EmailMessage()
    message["To"] = recipient
    # A line break would start a new header, and "=?" an encoded word, which could hold one.
    message["Subject"] = " ".join(title.split()).replace("=?", "= ?")
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(body)
    command = [sendmail, "-i", "--", recipient]
    if code := subprocess.run(command, input=bytes(message), timeout=SENDMAIL_TIMEOUT).returncode:
        raise NotSent(f"{sendmail} exited with code {code} for mail to {recipient}")


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")


if __name__ == "__main__":
    main()
