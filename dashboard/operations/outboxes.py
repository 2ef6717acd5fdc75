from dashboard.forges.models import ForgeWrite
from dashboard.hooks.models import Delivery
from dashboard.mail.models import Mail

OUTBOXES: dict[str, type[Mail | ForgeWrite | Delivery]] = {
    "mail": Mail,
    "forge": ForgeWrite,
    "webhook": Delivery,
}
