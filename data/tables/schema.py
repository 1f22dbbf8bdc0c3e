"""The schema that all sites agree on. It is public: scaling and filling use its numbers and no others."""

import math
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, JsonValue, ValidationError, field_validator, model_validator

from ...conf.schema import Positive, Section
from ...core.catalogue import suggest
from ...core.errors import DataError
from .words import MISSING, fold, fold_name

FORMAT = 1
MOST_BYTES = 2**22
MOST_INPUTS = 20_000
_DRAFT = "Draft one with `hedgerow schema FILE -o schema.yaml`"
_ROLES = ("label", "patient", "site", "time")


def _words(value: object) -> object:
    """One word or a list. YAML takes the bare `?` of `[?, NA]` for an empty mapping."""
    words = [value] if isinstance(value, str) else value
    return ["?" if word == {"": ""} else word for word in words] if isinstance(words, list) else words


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


class Base(Section):
    name: str
    missing: Words = ()
    """Marks that mean "no value" in this column alone."""

    @property
    def width(self) -> int:
        """How many inputs of the model it becomes."""
        return 0


class Ranged(Base):
    """Becomes its value, scaled from `range` to [-1, 1], and a flag that is 1 where it is missing."""

    @property
    def width(self) -> int:
        return 2

    @field_validator("range", check_fields=False)
    @classmethod
    def _rising(cls, bounds: tuple[Any, Any]) -> tuple[Any, Any]:
        if not bounds[0] < bounds[1]:
            raise ValueError("Write [lowest, highest], with the first below the second")
        if bounds[1] - bounds[0] == math.inf:
            raise ValueError("It is too wide to scale by. Write limits that a real value could reach")
        return bounds


class Number(Ranged):
    type: Literal["number"]
    range: tuple[float, float]

    @property
    def bounds(self) -> tuple[float, float]:
        return self.range


class Date(Ranged):
    type: Literal["date"]
    range: tuple[date, date]

    @property
    def bounds(self) -> tuple[float, float]:
        """In seconds since 1970."""
        low, high = ((day - date(1970, 1, 1)).total_seconds() for day in self.range)
        return low, high


class Value(Section):
    name: str
    spellings: Words = ()


class Category(Base):
    """Becomes one input for each value. All are 0 where it is missing."""

    type: Literal["category"]
    values: Annotated[tuple[Value, ...], Field(min_length=1)]

    @property
    def width(self) -> int:
        return len(self.values)

    @property
    def codes(self) -> dict[str, int]:
        """The index of each folded spelling."""
        return {fold(word): at for at, value in enumerate(self.values) for word in (value.name, *value.spellings)}

    @field_validator("values", mode="before")
    @classmethod
    def _listed(cls, values: object) -> object:
        if isinstance(values, dict):
            return [{"name": name, "spellings": spellings or ()} for name, spellings in values.items()]
        if isinstance(values, list):
            return [{"name": value} if isinstance(value, str) else value for value in values]
        return values

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        codes = self.codes
        for at, value in enumerate(self.values):
            for word in (value.name, *value.spellings):
                if codes[fold(word)] != at:
                    raise ValueError(f"{word} stands for two values. Keep one")
        return self


class Text(Base):
    """Never an input: an identifier, a time stamp, or a column to pass over."""

    type: Literal["text"]


Column = Annotated[Number | Date | Category | Text, Field(discriminator="type")]


class Window(Section):
    seconds: Annotated[Positive, Field(ge=0.001)]
    step: Annotated[Positive, Field(ge=0.001)]

    @model_validator(mode="after")
    def _covering(self) -> Self:
        if not self.step <= self.seconds <= 32 * self.step:
            raise ValueError("seconds must be 1 to 32 times step, so that every reading is in a window")
        return self


class Schema(Section):
    format: int = FORMAT
    label: str
    patient: str | None = None
    site: str | None = None
    time: str | None = None
    window: Window | None = None
    missing: Words = ()
    columns: tuple[Column, ...]
    """In the order of a file without a header."""

    def __getitem__(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @property
    def inputs(self) -> list[Number | Date | Category]:
        return [column for column in self.columns if not isinstance(column, Text) and column.name != self.label]

    @property
    def target(self) -> Number | Category:
        column = self[self.label]
        if not isinstance(column, Number | Category) or column.width < 2:
            raise ValueError(f"label: {self.label} must be a number, or a category with two values or more")
        return column

    @property
    def width(self) -> int:
        return sum(column.width for column in self.inputs)

    def needed(self, *roles: str | None) -> list[str]:
        """The names of the inputs, and those of `roles` that are set."""
        return [*(column.name for column in self.inputs), *filter(None, roles)]

    def marks(self, name: str) -> set[str]:
        """Every folded mark that means "no value" in this column."""
        return {fold(mark) for mark in (*MISSING, *self.missing, *self[name].missing)}

    def public(self) -> dict[str, JsonValue]:
        """The same for every file that says the same, whatever its comments and layout."""
        return self.model_dump(mode="json", exclude_defaults=True) | {"format": FORMAT}

    @model_validator(mode="before")
    @classmethod
    def _respelt(cls, values: Any) -> Any:
        """A role may spell its column's name as loosely as a header may."""
        if not isinstance(values, dict) or not isinstance(values.get("columns"), dict):
            return values
        names = {fold_name(name): name for name in values["columns"]}
        roles = {role: values[role] for role in _ROLES if isinstance(values.get(role), str)}
        return values | {role: names.get(fold_name(name), name) for role, name in roles.items()}

    @field_validator("columns", mode="before")
    @classmethod
    def _named(cls, columns: object) -> object:
        if not isinstance(columns, dict):
            return columns
        return [(rest if isinstance(rest, dict) else {"type": rest}) | {"name": name} for name, rest in columns.items()]

    @field_validator("format")
    @classmethod
    def _known(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"This Hedgerow reads format {FORMAT}. Upgrade it")
        return version

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        names = [column.name for column in self.columns]
        if len({fold_name(name) for name in names}) < len(names):
            raise ValueError("Two columns have the same name, but for letter case or spacing. Rename one")
        for role in _ROLES:
            if (name := getattr(self, role)) is not None and name not in names:
                raise ValueError(f"{role}: {name!r} is not under columns. {suggest(name, names).rstrip('.')}")
            if name is not None and role != "label" and not isinstance(self[name], Text):
                raise ValueError(f"{role}: {name} is not an input, so give that column the type text")
        if self.target and not 0 < self.width <= MOST_INPUTS:
            raise ValueError(f"The columns beside the label make {self.width:,} inputs. Use 1 to {MOST_INPUTS:,}")
        return self


class _Loader(yaml.BaseLoader):
    """Keeps `no`, `01` and `1.50` as they were typed, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


def read_schema(path: str | Path | None) -> Schema:
    """Raises `DataError` with every mistake in the file."""
    if path is None:
        raise DataError(f"No schema is given. {_DRAFT}, review it, and add data.schema=schema.yaml.")
    file = Path(path).expanduser()
    if not file.is_file() or file.stat().st_size > MOST_BYTES:
        raise DataError(f"The schema {file} is not a file of at most {MOST_BYTES >> 20} MiB. {_DRAFT}.")
    return parsed(file.read_bytes(), file)


def parsed(text: bytes, file: Path) -> Schema:
    try:
        values = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise DataError(
            f"{file}{line}: {error.problem}. Write plain YAML: indent with spaces, quote odd text."
        ) from None
    except yaml.YAMLError, RecursionError:
        raise DataError(f"{file} is not plain YAML in UTF-8. Save it as that.") from None
    if not isinstance(values, dict):
        raise DataError(f"{file} holds no schema, which has the keys label and columns. {_DRAFT}.")
    return checked(values, str(file))


def checked(values: Any, source: str) -> Schema:
    try:
        return Schema.model_validate(values)
    except ValidationError as error:
        problems = [problem for problem in error.errors() if problem["type"] != "too_short"] or error.errors()
        lines = dict.fromkeys(f"{source}: {_explained(problem, values)}" for problem in problems)
        raise DataError("\n".join(lines)) from None


def _explained(problem: Any, values: Any) -> str:
    place, section = list(problem["loc"]), Window if problem["loc"][:1] == ("window",) else Schema
    keys = set(section.model_fields)
    if place[:1] == ["columns"] and len(place) > 1 and isinstance(values["columns"], dict):
        place, keys = ["columns", list(values["columns"])[place[1]], *place[3:4]], {"range", "values", "missing"}
    key = ".".join(map(str, place))
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a key here. {suggest(str(place[-1]), keys - {place[-1]})}"
    if problem["type"].startswith("union_tag"):
        return f"{key} needs a type: number, category, date or text."
    if problem["type"] == "missing":
        return f"{key} is missing or incomplete. Add it."
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "It must").rstrip(".")
    value = f" = {problem['input']!r}" if isinstance(problem["input"], str) else ""
    return f"{key}{value}{': ' if key else ''}{cause}{'' if cause.endswith('?') else '.'}"
