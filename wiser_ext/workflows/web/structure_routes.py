"""The route by which the page's view of types changes attributes, relation types and values."""

from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI
from pydantic import BaseModel, Field

from wiser_ext.answers.schema import Schema
from wiser_ext.workflows.reviewing.desk import Desk


class _Change(BaseModel):
    """`action` is a method of the schema, and `arguments` are what it takes."""

    action: str
    arguments: tuple[Any, ...]

    def applied_to(self, schema: Schema) -> Schema:
        changed: Schema = getattr(schema, self.action)(*self.arguments)
        return changed


class _AddedAttribute(_Change):
    action: Literal["add_attribute"]
    arguments: tuple[str, str, list[str]]


class _ChangedRelation(_Change):
    action: Literal["add_relation", "change_relation"]
    arguments: tuple[str, list[str], list[str], int]


class _RemovedRelation(_Change):
    action: Literal["remove_relation"]
    arguments: tuple[str]


class _TwoNames(_Change):
    action: Literal["remove_attribute", "rename_attribute", "remove_choice", "rename_relation"]
    arguments: tuple[str, str]


class _RenamedChoice(_Change):
    action: Literal["rename_choice"]
    arguments: tuple[str, str, str]


class _DeclaredValue(_Change):
    action: Literal["with_value"]
    arguments: tuple[str, str | None]


_AnyChange = (
    _AddedAttribute | _ChangedRelation | _RemovedRelation | _TwoNames | _RenamedChoice | _DeclaredValue
)


def add_structure_routes(app: FastAPI, desk: Desk) -> None:
    @app.post("/api/structure")
    def change_structure(given: Annotated[_AnyChange, Field(discriminator="action"), Body()]) -> Any:
        with desk.lock:
            desk.session.change_types(given.applied_to)
        return {}
