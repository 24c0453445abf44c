"""`wiser data fetch`: puts a corpus where the configs look for it."""

import hashlib
import logging
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from filelock import FileLock

from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError, WiserError, suggest
from wiser_ext.core.storage import atomic_path
from wiser_ext.documents.corpora import ewt_srl
from wiser_ext.documents.corpora.download import download
from wiser_ext.documents.corpora.sources import BY_HAND, PROPBANK, PUBLIC, UD_EWT, File

logger = logging.getLogger(__name__)

_MAX_MEMBER_BYTES = 2**30
_EWT_SRL = "ewt-srl"
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, EOFError)

Get = Callable[[str], tuple[Path, str]]  # From a URL to its download, and the address that gave it.


def fetch(name: str, root: Path, mirror: str | None = None, verify: bool = True) -> list[Path]:
    """The corpus's files under `root`. Those that are there already are checked, and never replaced."""
    if name in BY_HAND:
        raise WiserError(f"{name} cannot be downloaded for you. {BY_HAND[name].format(folder=root / name)}")
    if name not in [*PUBLIC, _EWT_SRL]:
        raise WiserError(f"There is no corpus '{name}'. {suggest(name, [*PUBLIC, _EWT_SRL, *BY_HAND])}")
    if mirror is not None and not mirror.startswith(("http://", "https://")):
        raise WiserError(f"--mirror should start with http:// or https://; got '{mirror}'.")
    downloads = root / ".downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(downloads / "lock"):
        get = partial(_downloaded, downloads, mirror)
        return _join_ewt_srl(root / name, get) if name == _EWT_SRL else _copy(PUBLIC[name], root, get, verify)


def _downloaded(folder: Path, mirror: str | None, url: str) -> tuple[Path, str]:
    address = url if mirror is None else f"{mirror.rstrip('/')}/{url.partition('://')[2]}"
    logger.info("Downloading %s", address)
    download(address, path := folder / content_key(address)[:16])
    return path, address


def _copy(files: list[File], root: Path, get: Get, verify: bool) -> list[Path]:
    missing = [file for file in files if not _is_there(file, root, verify)]
    for url in dict.fromkeys(file.url for file in missing):
        downloaded, address = get(url)
        try:
            contents = {
                file: _content(file, downloaded, address, verify) for file in missing if file.url == url
            }
        finally:
            downloaded.unlink()
        for file, content in contents.items():
            with atomic_path(root / file.path) as temporary:
                temporary.write_bytes(content)
    return [root / file.path for file in files]


def _join_ewt_srl(folder: Path, get: Get) -> list[Path]:
    """Both sources are still revised, so it has no checksums."""
    paths = {split: folder / f"{split}.gold_conll" for split in ("train", "dev", "test")}
    if missing := {split: path for split, path in paths.items() if not path.exists()}:
        downloaded, address = get(PROPBANK)
        try:
            skeletons = ewt_srl.read_skeletons(downloaded)
        except _BROKEN_ZIP as error:
            raise _not_whole(address, error) from None
        finally:
            downloaded.unlink()
        for split, path in missing.items():
            downloaded, _ = get(UD_EWT.format(split=split))
            try:
                text = ewt_srl.gold_conll(skeletons, downloaded)
            finally:
                downloaded.unlink()
            with atomic_path(path) as temporary:
                temporary.write_bytes(text.encode())
    return list(paths.values())


def checksum(content: bytes) -> str:
    """Without white space, since copies of these files differ in their line ends."""
    return hashlib.sha256(b"".join(content.split())).hexdigest()[:32]


def _is_there(file: File, root: Path, verify: bool) -> bool:
    path = root / file.path
    if path.exists() and verify and checksum(path.read_bytes()) != file.checksum:
        raise DataError(
            f"{path} differs from the file that our figures were measured on. "
            "Move it away to download it again, or pass --no-verify to keep it."
        )
    return path.exists()


def _content(file: File, downloaded: Path, address: str, verify: bool) -> bytes:
    name = PurePosixPath(file.path).name
    content = _unzipped(downloaded, name, address) if file.url.endswith(".zip") else downloaded.read_bytes()
    if verify and checksum(content) != file.checksum:
        raise DataError(
            f"{name} from {address} differs from the file that our figures were measured on. "
            "Run this again. If the source has changed, --no-verify accepts it."
        )
    return content


def _unzipped(path: Path, name: str, address: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if PurePosixPath(member.filename).name == name and member.file_size <= _MAX_MEMBER_BYTES:
                    return archive.read(member)
    except _BROKEN_ZIP as error:
        raise _not_whole(address, error) from None
    raise DataError(f"{address} holds no {name}. The source has changed: see docs/data.md.")


def _not_whole(address: str, error: Exception) -> DataError:
    return DataError(f"{address} is not a whole zip file ({error}). Run this again.")
