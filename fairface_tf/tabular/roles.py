"""What a column evidently holds, told from its name or its values."""

import re
from collections.abc import Collection, Iterable

from fairface_tf.tabular.labels import missing_names, read_flags
from fairface_tf.tabular.negation import subject, words

_PEOPLE = (
    "identity|person|people|subject|subj|speaker|patient|participant|actor|actress|celebrity|celeb"
    "|individual|user|student|employee|customer|client|volunteer|candidate|respondent|driver"
    "|member|child|pid|sid|uid|who"
)
_NUMBERING = "id|ids|no|nr|num|number|name|code|key|idx|index|uuid"
_PERSON = re.compile(rf"({_PEOPLE})({_NUMBERING})?|(full|first|last|sur)name")
_PHOTO = re.compile(
    r"(image|img|photo|picture|pic|face|frame)(file)?(name|path)?"
    r"|(file|rel|relative|full)(name|path)?|path|pth|fname"
)
_RACE_OR_GENDER = {
    *("race", "races", "racial", "ethnicity", "ethnicities", "ethnic", "ancestry", "caste"),
    *("gender", "genders", "sex", "fitzpatrick", "monk", "mst", "ita", "complexion"),
    *("skintone", "skincolor", "skincolour", "skintype", "phototype"),
    *("geschlecht", "sexe", "sexo", "genero", "género", "raza", "etnia"),
}
_GENDERS = {
    **dict.fromkeys(("male", "males", "man", "men", "boy", "boys", "masculine"), "m"),
    **dict.fromkeys(("female", "females", "woman", "women", "girl", "girls", "feminine"), "f"),
}
# Hair and clothes come in black, white and brown too, so those alone show nothing.
_RACES = {"asian", "caucasian", "african", "hispanic", "latino", "latina", "latinx", "indian"}
_RACES |= {"eastern", "arab", "indigenous", "european"}
_ABOUT_PEOPLE = {"age", "ages", "agegroup", "nationality", "religion", "disability", "demographic"}


def names_person(column: str) -> bool:
    """Whether a header says who is in the photo: `subject_id`, `Speaker`, `patientID`."""
    parts = words(column.rpartition("/")[2])
    if parts[:1] in (["id"], ["name"]):
        parts = [*parts[1:], parts[0]]
    return bool(_PERSON.fullmatch("".join(parts)))


def holds_people(column: str, values: Collection[str]) -> bool:
    """Like `names_person`, unless the distinct values show a kind of person: `child` is 0 or 1."""
    if not names_person(column):
        return False
    if len(values) > 10 or re.search(rf"({_NUMBERING})$", column.lower()):
        return True
    known = set(values) - missing_names(values)
    return len(known) > 1 and not (read_flags(known) or holds_race_or_gender(known))


def names_age(column: str) -> bool:
    return "age" in words(column)


def names_photo(column: str) -> bool:
    """Whether a header says where the photo is: `file`, `file_name`, `Image Path`."""
    return bool(_PHOTO.fullmatch("".join(words(column))))


def names_race_or_gender(column: str) -> bool:
    """Whether a header is race, gender or skin tone: `sex`, `is_male`, `Skin Tone`, `asian`."""
    parts = words(column.rpartition("/")[2])
    about = set(subject(column.rpartition("/")[2])[0]) - {"label", "class", "flag"}
    shade = {"tone", "color", "colour", "type", "shade", "dark", "light", "pale", "darker"}
    return bool(
        _RACE_OR_GENDER.intersection(parts)
        or ({"skin", "skinned"}.intersection(parts) and shade.intersection(parts))
        or (about and about <= {*_GENDERS, *_RACES, "black", "white", "or"})
        or "".join(parts).removeprefix("is") in _GENDERS
    )


def mentions_race_or_gender(text: str) -> bool:
    """Whether a phrase may be about race, gender or skin tone. In doubt, it is."""
    said = set(words(text))
    others = {"skin", "skinned", "lady", "ladies", "guy", "guys", "trans", "transgender", "binary"}
    shade = said & {"black", "white", "brown"} and said & {"person", "people", "face", "faces"}
    bare = said <= {"black", "white", "brown"}
    return bool(said & {*_RACE_OR_GENDER, *_GENDERS, *_RACES, *others} or shade or bare)


def holds_race_or_gender(values: Iterable[str]) -> bool:
    """Whether a column's distinct values tell genders, races or skin tones apart."""
    names = [name for name in values if name]
    said = [set(words(name)) for name in names]
    genders = {_GENDERS[word] for parts in said for word in parts if word in _GENDERS}
    bare = {"".join(sorted(parts)) for parts in said} - {"other", "unknown", "u", "x", "o"}
    races = sum(bool(parts & {*_RACES, "black", "white"}) for parts in said)
    return (
        len(genders) == 2
        or bare in ({"m", "f"}, {"m", "w"}, {"black", "white"})
        or (races >= 2 and any(parts & _RACES for parts in said))
        or (len(names) >= 2 and all(map(names_race_or_gender, names)))
    )


def is_race_or_gender(column: str, values: Iterable[str]) -> bool:
    """By its header or by its distinct values. Hair that is black or white is neither."""
    coloured = {"hair", "beard", "background", "shirt", "mask", "hat"}.intersection(words(column))
    return names_race_or_gender(column) or (not coloured and holds_race_or_gender(values))


def describes_people(column: str, values: Iterable[str] = ()) -> bool:
    """Whether a column is plainly a trait of the person, such as gender, race or age."""
    return bool(_ABOUT_PEOPLE.intersection(words(column))) or is_race_or_gender(column, values)
