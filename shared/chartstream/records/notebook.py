"""A result as HTML, for notebooks."""

from html import escape

from chartstream.records.results import Entity, Result

_COLORS = {"diagnosis": "#e5484d", "symptom": "#f5a524", "procedure": "#3e63dd", "medication": "#30a46c"}
_DEFAULT_COLOR = "#8e4ec6"


def render_result(result: Result) -> str:
    """Render the note with its entities highlighted if the result has `text`, else the entities alone."""
    if result.text is None:
        body = "\n".join(map(_render_entity, result.entities)) or "No entities"
    else:
        parts, position = [], 0
        for entity in sorted(result.entities, key=lambda entity: entity.start):
            if entity.start >= position:  # Given entities may overlap.
                parts += [escape(result.text[position : entity.start]), _render_entity(entity)]
                position = entity.end
        body = "".join(parts) + escape(result.text[position:])
    # The classes stop Jupyter from typesetting text between dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap;line-height:2">{body}</div>'
    )


def _render_entity(entity: Entity) -> str:
    details = [
        entity.label,
        "not affirmed" if entity.affirmed is False else None,
        entity.status,
        *(concept.code for concept in entity.concepts or ()),
        *(f"{modifier.type}: {modifier.text}" for modifier in entity.modifiers or ()),
    ]
    color = _COLORS.get(entity.label, _DEFAULT_COLOR)
    style = f"background:{color}33;color:inherit;padding:.15em .3em;border-radius:.3em"
    caption = escape(" · ".join(filter(None, details)))
    return f'<mark style="{style}">{escape(entity.text)} <small style="opacity:.7">{caption}</small></mark>'
