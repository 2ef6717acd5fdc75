from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from ninja import Schema
from ninja.errors import HttpError

from collectors.upload.message import CiUpload
from dashboard.accounts.visitors import Unauthenticated
from dashboard.api.core import api, visitor
from dashboard.models.accounts import Token
from dashboard.pipeline.uploads import take_upload
from workers.protocol import MAX_UPLOAD_BYTES, unpack
from workers.site_url import site_url

_BODY = {
    "required": True,
    "content": {"application/zstd": {"schema": {"type": "string", "format": "binary"}}},
}


class ReceiptOut(Schema):
    url: str
    status: str
    stored: int


@api.post("/uploads", response=ReceiptOut, openapi_extra={"requestBody": _BODY})
def upload(request: HttpRequest, project: str = "") -> object:
    """What `boundwatch check --upload` sends, with a project's upload token. A report is stored once."""
    if not (token := visitor(request).token):
        raise Unauthenticated("Give the project's upload token.")
    if token.scope != Token.Scope.UPLOAD or not token.project or project not in ("", token.project.slug):
        raise PermissionDenied("That is not this project's upload token.")
    commit, stored = take_upload(token.project, unpack(read_upload(request), CiUpload))
    return {"url": site_url() + commit.get_absolute_url(), "status": commit.status, "stored": stored}


def read_upload(request: HttpRequest) -> bytes:
    declared = request.headers.get("Content-Length", "")
    if (declared.isdecimal() and int(declared[:30]) > MAX_UPLOAD_BYTES) or len(
        body := request.read(MAX_UPLOAD_BYTES + 1)
    ) > MAX_UPLOAD_BYTES:
        raise HttpError(413, f"The report is larger than {MAX_UPLOAD_BYTES >> 20} MiB when compressed.")
    return body
