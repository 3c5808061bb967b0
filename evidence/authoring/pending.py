"""What calling a step gives: a stand-in for a value that does not exist yet."""

from typing import NoReturn

from evidence.authoring.signatures import Kind
from evidence.errors import StepDefinitionError
from evidence.records.values import Value


class Pending:
    __slots__ = ("build", "kinds", "name", "reference", "stem")

    def __init__(self, name: str, reference: Value, kinds: list[Kind | None], build: str, stem: str) -> None:
        self.name = name
        self.reference = reference
        self.kinds = kinds
        """What it, or each item of a fan-out, may turn out to be; None is a JSON value."""
        self.build = build
        self.stem = stem
        """Of the first source file behind it."""

    def __repr__(self) -> str:
        return f"<pending result of {self.name}>"

    def _refuse(self, *_: object) -> NoReturn:
        raise StepDefinitionError(
            f"the result of {self.name} does not exist yet, so it cannot be tested, looped over or read here",
            "use ev.branch(condition, then, otherwise) to choose by it, ev.map(step, over=…) to loop over "
            "it, or pass it to a step",
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    __bool__ = __iter__ = __len__ = __getitem__ = __contains__ = __fspath__ = __format__ = __str__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __int__ = __float__ = __index__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __hash__ = object.__hash__
