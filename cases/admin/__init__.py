from cases.admin import bulk, editing, importing, listing, registry, tags

__all__ = ["bulk", "editing", "importing", "listing", "registry", "tags"]
