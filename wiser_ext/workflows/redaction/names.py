"""The names of the copies. Each is its file's own, less the hidden names and numbers in it."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterable
from pathlib import PurePath

from wiser_ext.documents.copies.base import edited
from wiser_ext.documents.copies.labels import Hidden, distinct, edits_in, keys_of

# Any other ending may be a name, as in "notes.Ana".
_SUFFIX = re.compile(
    r"(?i)(\.(txt|text|md|log|[ct]sv|xls[xmb]?|ods|(nd)?jsonl?|do[ct][xm]|pdf|[sx]?html?|n?xml|parquet|ann"
    r"|conllu?|bio|iob|spacy))?(\.gz)?\Z"
)
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]')
_LONGEST_STEM_BYTES = 200  # Disks allow 255 for a name, and its temporary file has a longer one.


class CopyNames:
    """A place is a file or a folder of the input.

    Its name loses each name or number that was hidden in it or below it, and each whole mention that was
    hidden anywhere. A later file may therefore change the name of an earlier copy.
    """

    def __init__(self, sources: Iterable[PurePath], other_copies: Iterable[PurePath]) -> None:
        self._files_at: dict[PurePath, list[PurePath]] = defaultdict(list)
        for source in sources:
            for place in _places_of(source):
                self._files_at[place].append(source)
        self._places_by_key: dict[str, set[PurePath]] = defaultdict(set)
        # The names in each folder, in lower case, since Windows and macOS tell none apart by that.
        self._taken: dict[PurePath, set[str]] = defaultdict(set)
        for place in self._files_at:
            self._taken[place.parent].add(place.name.casefold())
            for key in keys_of([_stem_and_suffix(place.name)[0]]):
                self._places_by_key[key].add(place)
        # Whether each is a file, by its path among the copies in lower case.
        self._others = {
            str(place).casefold(): place == copy for copy in other_copies for place in _places_of(copy)
        }
        self._hidden_anywhere: dict[str, str] = {}
        self._hidden_at: dict[PurePath, dict[str, str]] = defaultdict(dict)
        self._folders: dict[PurePath, PurePath] = {}  # The copy of each, by what is known so far.
        self._given: dict[tuple[PurePath, str], str] = {}

    @property
    def keys(self) -> Collection[str]:
        """Only what has one of these keys can change a name."""
        return self._places_by_key

    def learn(self, source: PurePath, all_hidden: Iterable[Hidden]) -> list[PurePath]:
        """Takes what was hidden in a file, and returns the files whose copies' names this may change."""
        changed: set[PurePath] = set()
        for key, new_text, is_telling in all_hidden:
            places = self._places_by_key.get(key, set())
            if is_telling and key not in self._hidden_anywhere:
                self._hidden_anywhere[key] = new_text
                changed |= places
            for place in _places_of(source):
                if place in places and key not in self._hidden_at[place]:
                    self._hidden_at[place][key] = new_text
                    changed.add(place)
        if changed:
            self._folders.clear()
        return sorted({file for place in changed for file in self._files_at[place]})

    def name_of(self, source: PurePath, new_suffix: str | None) -> PurePath:
        folder = self._copy_of_folder(source.parent)
        return folder / self._name_of_place(source, folder, is_file=True, new_suffix=new_suffix)

    def _copy_of_folder(self, folder: PurePath) -> PurePath:
        if not folder.name:
            return folder
        if folder not in self._folders:
            parent = self._copy_of_folder(folder.parent)
            self._folders[folder] = parent / self._name_of_place(folder, parent, is_file=False)
        return self._folders[folder]

    def _name_of_place(
        self, place: PurePath, parent: PurePath, is_file: bool, new_suffix: str | None = None
    ) -> str:
        def is_taken(name: str) -> bool:
            return (
                name.casefold() in self._taken[place.parent] or str(parent / name).casefold() in self._others
            )

        old_stem, old_suffix = _stem_and_suffix(place.name)
        stem = self._cleaned(old_stem, place)
        suffix = new_suffix or old_suffix
        name = stem + suffix
        if name == place.name:
            is_other_a_file = self._others.get(str(parent / name).casefold()) if self._others else None
            if is_other_a_file is None or not (is_other_a_file or is_file):  # Two runs may share a folder.
                return name
        if (place, name) not in self._given:
            if new_suffix and is_taken(name):
                stem += old_suffix  # As "letter.pdf.txt" beside "letter.txt".
            self._given[place, name] = distinct(stem, is_taken, suffix)
            self._taken[place.parent].add(self._given[place, name].casefold())
        return self._given[place, name]

    def _cleaned(self, stem: str, place: PurePath) -> str:
        edits = []
        for edit in edits_in(stem, ChainMap(self._hidden_at.get(place, {}), self._hidden_anywhere)):
            new_text = _NOT_IN_A_NAME.sub("-", edit.new_text)
            if " " not in stem:
                new_text = new_text.replace(" ", "-" if "-" in stem[edit.start : edit.end] else "_")
            edits.append(edit._replace(new_text=new_text))
        if not edits:
            return stem
        short = edited(stem, edits).encode(errors="replace")[:_LONGEST_STEM_BYTES].decode(errors="ignore")
        return short.strip(". ") or "_"


def _places_of(source: PurePath) -> list[PurePath]:
    """Returns the folders that lead to the file, and then the file."""
    return [*reversed(source.parents[:-1]), source]


def _stem_and_suffix(name: str) -> tuple[str, str]:
    suffix = _SUFFIX.search(name)
    start = suffix.start() if suffix else len(name)
    return name[:start], name[start:]
