"""An exported model as an MLflow model. This file is also its loader, so nothing is pickled."""

from dataclasses import asdict, fields
from importlib import metadata
from pathlib import Path
from typing import Any

import core

REQUIREMENTS = (
    "mlflow", "torch", "transformers", "safetensors", "numpy", "scipy", "pandas", "pydantic",
    "rich", "filelock", "platformdirs", "lemminflect", "simplemma", "numba", "scikit-learn",
    "regex",
)  # fmt: skip


def save_mlflow_model(model_directory: Path, output_directory: Path) -> None:
    import mlflow.pyfunc

    # No index has a version with a local suffix such as +cpu.
    versions = {name: metadata.version(name).split("+")[0] for name in REQUIREMENTS}
    mlflow.pyfunc.save_model(
        str(output_directory),
        loader_module=Path(__file__).stem,
        data_path=str(model_directory),
        code_paths=[str(Path(core.__file__).parent), __file__],
        pip_requirements=[f"{name}=={version}" for name, version in versions.items()],
    )


class _PyfuncModel:
    def __init__(self, model_directory: str) -> None:
        from core.predictor import Predictor

        # Loading an MLflow model already executes its code, such as this file.
        self.predictor = Predictor(model_directory, trust_code=True)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """`model_input` has the columns of `core.predict --file`. Its index is kept."""
        import pandas

        from core.predictor import Prediction

        is_one_row = isinstance(model_input, dict | pandas.Series) and not any(
            pandas.api.types.is_list_like(value) for _, value in model_input.items()
        )
        frame = pandas.DataFrame([model_input] if is_one_row else model_input)
        columns, cells = (
            list(map(str, frame.columns)),
            frame.astype(object).where(frame.notna(), ""),
        )
        predictions = self.predictor.predict_rows(
            (f"row {index!r}", zip(columns, map(str, values), strict=True))
            for index, *values in cells.itertuples(name=None)
        )
        names = [field.name for field in fields(Prediction)]
        return pandas.DataFrame(map(asdict, predictions), index=frame.index, columns=names)


def _load_pyfunc(path: str) -> _PyfuncModel:
    """MLflow calls a loader module's function of this name."""
    return _PyfuncModel(path)
