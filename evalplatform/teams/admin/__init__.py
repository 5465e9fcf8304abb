from evalplatform.teams.admin import audit, keys, members, projects

__all__ = ["audit", "keys", "members", "projects"]
