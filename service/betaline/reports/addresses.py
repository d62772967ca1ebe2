"""Where each page is, under the prefix at which the service is offered."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode

PAGES = "/ui"
SIGN_IN = f"{PAGES}/sign-in"


@dataclass(frozen=True)
class Addresses:
    root: str

    @property
    def home(self) -> str:
        return f"{self.root}/"

    @property
    def docs(self) -> str:
        return f"{self.root}/docs"

    @property
    def sign_in(self) -> str:
        return self.root + SIGN_IN

    def page(self, *segments: str, **query: object) -> str:
        """One of the pages that are for browsers alone."""
        return self._address(PAGES, segments, query)

    def api(self, *segments: str, **query: object) -> str:
        return self._address("/v1", segments, query)

    def model(self, name: str) -> str:
        return self.page("models", name)

    def version(self, ref: str) -> str:
        return self.page("versions", ref)

    def dataset(self, name: str) -> str:
        return self.page("datasets", name)

    def report(self, ref: str, has_kept_rows: bool, **settings: str) -> str:
        """Without kept rows a report needs others, which the version's page offers."""
        return self.api("models", ref, "report", **settings) if has_kept_rows else f"{self.version(ref)}#report"

    def report_on(self, ref: str, **fields: str) -> str:
        """The report if `fields` name stored rows, and otherwise its form. The same goes for `drift`."""
        return self.page("versions", ref, "report", **fields)

    def drift(self, ref: str, **fields: str) -> str:
        return self.page("versions", ref, "drift", **fields)

    def score(self, ref: str) -> str:
        return self.page("versions", ref, "score")

    def compare(self, champion: str = "", challenger: str = "", **rows: str) -> str:
        return self.page("compare", champion=champion, challenger=challenger, **rows)

    def _address(self, start: str, segments: tuple[str, ...], query: dict[str, object]) -> str:
        path = "".join(f"/{quote(segment, safe='@')}" for segment in segments)
        fields = urlencode({name: value for name, value in query.items() if value}, doseq=True, safe="@")
        return f"{self.root}{start}{path}?{fields}".removesuffix("?")
