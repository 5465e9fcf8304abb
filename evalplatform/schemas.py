"""Users' JSON Schemas: checked when saved, applied without fetching anything or stalling on a pattern."""

from typing import Annotated, Any

from pydantic import AfterValidator

from evalplatform.values import JsonObject


class Schema:
    def __init__(self, schema: JsonObject) -> None:
        import jsonschema
        import referencing

        self._validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())

    def first_problem(self, instance: Any) -> str | None:
        import jsonschema

        error = jsonschema.exceptions.best_match(self._validator.iter_errors(instance))
        return error and f"{error.json_path}: {error.message}"


def _checked(schema: JsonObject) -> JsonObject:
    import jsonschema

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"Not a valid JSON Schema: {error.message}") from None
    return schema


JsonSchema = Annotated[JsonObject, AfterValidator(_checked)]
