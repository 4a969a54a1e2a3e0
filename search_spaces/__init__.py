"""The bundled search spaces, as YAML files beside this one."""
