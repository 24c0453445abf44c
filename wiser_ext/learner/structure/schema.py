"""Adds to a schema the attributes and relations that rules vote for."""

import dataclasses
from collections.abc import Iterable

from wiser_ext.answers.schema import Schema
from wiser_ext.rules.base import Rule
from wiser_ext.rules.structure import NO, YES, AttributeRule, RelationRule, as_names


def with_structure_of_rules(schema: Schema, rules: Iterable[Rule]) -> Schema:
    """An attribute rule that names no types is for those that have its attribute, or else for all."""
    for rule in sorted(rules, key=lambda rule: not getattr(rule, "types", ())):
        if isinstance(rule, AttributeRule):
            attribute = schema.renamed_attributes.get(rule.attribute, rule.attribute)
            having = [name for name in schema.names if attribute in schema.attributes_of(name)]
            for name in as_names(rule.types) or having or schema.names:
                known = schema.attributes_of(schema.new_names.get(name, name)).get(attribute, [])
                schema = schema.knowing_attribute(name, attribute, _choices_of(rule, known))
        elif isinstance(rule, RelationRule):
            heads, tails = as_names(rule.heads), as_names(rule.tails)
            schema = schema.knowing_relation(rule.relation, heads, tails, rule.window or 1)
            name = schema.renamed_relations.get(rule.relation, rule.relation)
            if any(
                known.name == name and known.window < (rule.window or 1) for known in schema.active_relations
            ):
                schema = schema.change_relation(name, window=rule.window)
    return schema


def with_usual_choices(schema: Schema) -> Schema:
    """Some files mark only an attribute's rare choice. Every other span then has "no"."""

    def completed(choices: list[str]) -> list[str]:
        return [NO, *choices] if len(choices) == 1 and NO not in choices else choices

    types = tuple(
        dataclasses.replace(
            known, attributes={name: completed(choices) for name, choices in known.attributes.items()}
        )
        for known in schema.types
    )
    return dataclasses.replace(schema, types=types)


def _choices_of(rule: AttributeRule, known: list[str]) -> list[str]:
    """A rule's "no" and "yes" are only defaults, which give way to the schema's own choices."""
    if len(known) > 1 and not {NO, YES} & set(known):
        return [choice for choice in rule.choices if choice not in (NO, YES)]
    return list(rule.choices)
