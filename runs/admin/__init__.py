from runs.admin import actions, compare_page, lists, recorded, result_page, run_page, starting  # noqa: F401
