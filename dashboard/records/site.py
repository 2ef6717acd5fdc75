"""People, mail and deliveries."""

from datetime import datetime
from typing import cast

from django.contrib.auth.models import User
from typing_extensions import TypedDict

from dashboard.models.hooks import Delivery
from dashboard.models.mail import Mail


class UserRecord(TypedDict):
    username: str
    email: str
    is_administrator: bool
    is_active: bool


class MailRecord(TypedDict):
    recipient: str
    subject: str
    body: str
    state: str
    note: str
    created_at: datetime
    id: int


class DeliveryRecord(TypedDict):
    id: int
    hook_id: int
    event: str
    state: str
    tries: int
    note: str
    body: str
    created_at: datetime


def user_record(user: User) -> UserRecord:
    return {
        "username": user.username,
        "email": user.email,
        "is_administrator": user.is_superuser,
        "is_active": user.is_active,
    }


def mail_record(mail: Mail) -> MailRecord:
    return cast(MailRecord, {name: getattr(mail, name) for name in MailRecord.__annotations__})


def delivery_record(delivery: Delivery) -> DeliveryRecord:
    return cast(DeliveryRecord, {name: getattr(delivery, name) for name in DeliveryRecord.__annotations__})
