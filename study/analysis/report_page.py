"""The report's HTML. It embeds every file that it offers, so it can be sent alone."""

import base64
import mimetypes
from typing import Any

import jinja2

from core.config.parsing import format_value
from core.config.settings import get_setting_fields
from study.analysis.metric_groups import format_metric_title
from study.spaces.space import Space


def render_page(space: Space, files: dict[str, bytes], **context: Any) -> str:
    """`files` has each download's content by its name."""

    def get_data_uri(name: str) -> str:
        media_type = mimetypes.guess_type(name)[0] or "text/plain"
        return f"data:{media_type};base64,{base64.b64encode(files[name]).decode()}"

    def get_svg(name: str) -> str:
        return "<svg" + files[f"{name}.svg"].decode().partition("<svg")[2]

    descriptions = {name: field.description or "" for name, field in get_setting_fields().items()}
    for file in space.user_files:
        descriptions |= file.descriptions
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("study.analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {
        "file_names": set(files),
        "get_data_uri": get_data_uri,
        "get_svg": get_svg,
        "format_value": format_value,
        "format_metric_title": format_metric_title,
        "setting_descriptions": {
            name: descriptions[name].replace("`", "") for name in (*space.search, "beta")
        },
    }
    return environment.get_template("report.html").render(context)
