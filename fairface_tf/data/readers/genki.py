"""GENKI-4K: line N of `labels.txt` describes `files/fileNNNN.jpg`."""

from pathlib import Path

from fairface_tf.data.readers.listing import Listing, read_words, words_table


def read(folder: Path) -> Listing | None:
    labels = folder / "labels.txt"
    if not (labels.is_file() and (folder / "files").is_dir()):
        return None
    rows = words_table(labels, read_words(labels), ["smile", "yaw", "pitch", "roll"])
    rows["file"] = [f"files/file{number:04d}.jpg" for number in range(1, len(rows) + 1)]
    credit = "The MPLab GENKI-4K Dataset, mplab.ucsd.edu; its authors ask for a citation."
    return Listing(rows, folder, label="smile", credit=credit)
