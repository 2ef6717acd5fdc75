from dashboard.models.forges import ForgeWrite
from dashboard.models.hooks import Delivery
from dashboard.models.mail import Mail

OUTBOXES: dict[str, type[Mail | ForgeWrite | Delivery]] = {
    "mail": Mail,
    "forge": ForgeWrite,
    "webhook": Delivery,
}
