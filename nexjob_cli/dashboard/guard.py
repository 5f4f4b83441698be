"""Decides who gets in, and what a browser may do with what it is sent."""

import hmac
import ipaddress
import socket
from collections.abc import Callable, Collection
from hashlib import sha256
from urllib.parse import urlencode, urlsplit

from flask import Flask, Request, g, redirect, request, url_for
from itsdangerous import BadSignature, TimestampSigner
from werkzeug.exceptions import BadRequest, Forbidden
from werkzeug.wrappers import Response

from nexjob_cli.dashboard.site import notice, page, site, wants_json

Authorize = Callable[[Request], bool | Response]

_SESSION_LASTS = 14 * 86400
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, token: str, authorize: Authorize | None, allowed_hosts: Collection[str]) -> None:
        self._token = token.encode(errors="replace")
        self._authorize = authorize
        self._hosts = {_host_name(host) for host in ("localhost", socket.gethostname(), *allowed_hosts)}
        self._signer = TimestampSigner(self._token, salt="nexjob.dashboard", digest_method=sha256)

    def protect(self, app: Flask) -> None:
        app.before_request(self._check)
        app.after_request(_add_headers)
        if self._token:
            app.add_url_rule("/sign-in", "sign_in", self._sign_in, methods=["POST"])
            app.add_url_rule("/sign-out", "sign_out", self._sign_out, methods=["POST"])

    def _check(self) -> Response | None:
        if request.endpoint == "monitoring.health":
            return None
        self._check_host()
        is_change = request.method not in ("GET", "HEAD", "OPTIONS")
        credentials = request.authorization
        bearer = (credentials.token or "") if credentials and credentials.type == "bearer" else None
        has_token = self._is_token(bearer or "")
        if is_change and not has_token and not _is_from_own_page():
            raise Forbidden("this request did not come from the dashboard's own page, so nothing was changed")
        if request.endpoint in ("static", "sign_in", "sign_out"):
            return None
        if self._token and "token" in request.args and not is_change:
            return self._trade(request.args["token"], _this_page())
        g.has_session = bearer is None and self._has_session()
        if not (has_token or g.has_session) and (refusal := self._ask_host_app(bearer)) is not None:
            return refusal
        g.admitted = True
        if is_change and site().read_only:
            raise Forbidden("this dashboard is read-only")
        return None

    def _ask_host_app(self, bearer: str | None) -> Response | None:
        verdict = self._authorize(request) if self._authorize else False
        if isinstance(verdict, Response):
            return verdict
        if verdict is True:  # and not merely truthy, as a coroutine or an error message would be
            return None
        if not self._token:
            raise Forbidden("you are not allowed to see this dashboard")
        return self._challenge(_this_page(), was_wrong=bearer is not None)

    def _check_host(self) -> None:
        """Another site can point its own name at this server, but cannot own an address."""
        name = _host_name(request.host)
        if name not in self._hosts and "*" not in self._hosts and not _is_address(name):
            raise BadRequest(
                f"this dashboard does not answer to the name {name!r}: "
                "allow it with `--allow-host`, or with `allowed_hosts` in `create_app`"
            )

    def _is_token(self, offered: str) -> bool:
        return bool(self._token) and hmac.compare_digest(offered.encode(errors="replace"), self._token)

    def _has_session(self) -> bool:
        try:
            self._signer.unsign(request.cookies.get(_cookie_name(), ""), max_age=_SESSION_LASTS)
        except BadSignature:
            return False
        return bool(self._token)

    def _challenge(self, then: str, *, was_wrong: bool) -> Response:
        if wants_json():
            response = notice("Sign in", "send the dashboard's token as `Authorization: Bearer TOKEN`", 401)
        else:
            response = page("sign_in.html", 401, then=then, was_wrong=was_wrong)
        response.headers["WWW-Authenticate"] = 'Bearer realm="nexjob"'
        return response

    def _trade(self, offered: str, then: str) -> Response:
        if not self._is_token(offered.strip()):
            return self._challenge(then, was_wrong=True)
        # Whatever `then` holds, it stays under this dashboard.
        response = redirect(url_for("overview.show") + then.lstrip("/\\"), 303)
        response.set_cookie(
            _cookie_name(),
            self._signer.sign("session").decode(),
            max_age=_SESSION_LASTS,
            path=request.script_root or "/",
            secure=request.is_secure or request.headers.get("X-Forwarded-Proto") == "https",
            httponly=True,
            samesite="Lax",
        )
        return response

    def _sign_in(self) -> Response:
        then = request.form.get("then", "")
        return self._trade(request.form.get("token", ""), then if then.isprintable() else "")

    def _sign_out(self) -> Response:
        response = redirect(url_for("overview.show"), 303)
        response.delete_cookie(_cookie_name(), path=request.script_root or "/")
        return response


def _is_from_own_page() -> bool:
    """Browsers set both headers themselves. The first is sent only over HTTPS and to loopback."""
    if relation := request.headers.get("Sec-Fetch-Site"):
        return relation == "same-origin"
    return request.headers.get("Origin") in (f"http://{request.host}", f"https://{request.host}")


def _this_page() -> str:
    query = urlencode([(name, value) for name, value in request.args.items(multi=True) if name != "token"])
    path = request.path if request.url_rule and request.method == "GET" else "/"
    return f"{path}?{query}".removesuffix("?")


def _cookie_name() -> str:
    """Cookies are shared between ports, and two dashboards on one host must not sign each other out."""
    port = request.host.rpartition(":")[2]
    return f"nexjob_{port}" if port.isdecimal() else "nexjob"


def _host_name(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
