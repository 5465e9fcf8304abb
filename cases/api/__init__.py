from cases.api import cases, datasets, tags, uploads

__all__ = ["cases", "datasets", "tags", "uploads"]
