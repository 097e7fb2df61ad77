"""Files that their publishers keep on the Hugging Face hub."""

from dataclasses import dataclass
from pathlib import Path

from fairface_tf.errors import InputError
from fairface_tf.runtime.progress import log


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str  # a commit, so that the file never changes and a cached copy needs no network
    name: str

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.name}"


def fetch(file: HubFile, local: Path, what: str, otherwise: str = "") -> Path:
    """The user's copy at `local`, or else the publisher's, downloaded once into the hub's cache.

    The error of a failed download names `what` the file is, and ends with `otherwise`.
    """
    if local.is_file():
        return local
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(file.repository, file.name, revision=file.revision)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # Asked once here, since with no network the download would retry for half a minute.
        size = hub.get_hf_file_metadata(
            hub.hf_hub_url(file.repository, file.name, revision=file.revision)
        ).size
        log.info("Downloading %s (%.1f MB) from %s.", what, (size or 0) / 1e6, file.repository)
        return Path(hub.hf_hub_download(file.repository, file.name, revision=file.revision))
    except Exception as error:  # The client's errors share no narrower base.
        sentence = (str(error).strip() or type(error).__name__).splitlines()[0].split(". ")[0]
        cause = sentence.split(": ")[-1].rstrip(".")
        raise InputError(
            f"Could not download {what} ({cause}). "
            f"Try again, or save {file.url} as {local}{otherwise}."
        ) from error
