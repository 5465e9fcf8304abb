from django import template

register = template.Library()


@register.filter
def rate(dollars: float) -> str:
    """Cents always, and the fractions of one that a cheap model's price needs."""
    whole, fraction = f"{dollars:,.6f}".split(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"
