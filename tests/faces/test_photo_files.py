from PIL import Image

from fairface_tf.faces.photo_files import find_images


def test_a_photo_is_found_by_its_name_or_by_its_contents(tmp_path):
    photos = {"no_suffix": "JPEG", "saved.jpg_large": "JPEG", "v1.2": "PNG", "a.bin": "WEBP"}
    for name, kind in photos.items():
        Image.new("RGB", (8, 8)).save(tmp_path / name, kind)
    for name in ("README", "labels.txt", "damaged.JPG", "damaged.png:large"):
        (tmp_path / name).write_text("P1 2 2")
    found = {path.name for path in find_images(tmp_path)}
    assert found == {*photos, "damaged.JPG", "damaged.png:large"}
