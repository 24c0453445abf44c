"""What a schema says about values, in the form in which a model carries it."""

from pathlib import Path

from wiser_ext.answers.schema import Schema
from wiser_ext.documents.values.declared import ValueTypes


def declared_values(schema_file: Path) -> ValueTypes:
    """A model that was trained before a type was renamed has the earlier name, so that is listed too."""
    schema = Schema.load(schema_file)
    kinds = {entity_type.name: entity_type.value for entity_type in schema.active if entity_type.value}
    kinds |= {old: kinds[new] for old, new in schema.new_names.items() if new in kinds}
    return ValueTypes(kinds, schema.date_order, schema.decimal_mark, schema.currency)
