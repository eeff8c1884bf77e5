"""Infer what a column holds from its name, in the languages of common data exports."""

import re

from geostat_assess.io.names import spaced_words
from geostat_assess.io.samples.coordinate_columns import may_be_coordinate
from geostat_assess.io.tables.table import Table

# The patterns are searched for in a name's `spaced_words`.
DATE = (
    r"date|datum|\b(time|dt|dtim|day|week|month|quarter|season|year|yr|period|round|campaign|visit"
    r"|event|survey|tag|monat|jaar|annee)\b|jahr|zeit|tijd|kampagne|campagne"
    r"|\b(fecha|mes|mese|mois|ano|anno|saison|seizoen|temporada|stagione|campana|monsoon)\b"
)
DEPTH = (
    r"profundidad|profondita|djup|dybde|syvyys|g[lł]ebokosc|filter ?(nummer|nr)|"
    r"depth|dpth|tiefe|teufe|diepte|profondeur|\b(top|bottom|horizon|layer|interval|screen|schicht"
    r"|laag|bgl|mbgl|bgs|samp base)\b|^(from|to|von|bis)( m| cm| ft)?$"
)
WELL = (
    r"well|station|site|bore|hole|\bloca?\b|location|point|messstelle|brunnen|meetpunt|meetobject"
    r"|\b(id|name|bss|mst)\b"
)
DETECTION_LIMIT = (
    r"(detect\w*|quanti\w*|report\w*( result)?) ?(limit|level)|\bdet lim"
    r"|(limite|seuil) (d[ei] )?(detec|[qc]uanti|rileva)|granic\w (oznacz|wykryw)"
    r"|(detektions|rapporterings|kvantifi\w+)gr"
    r"|\b(lo[dqr]|[emprs]*[dq]l|m?rl|l[dq]|bg|nwg|[rm]dlm|qlm|dlim|rpt lev)\b"
    r"|(bestimmungs|nachweis)grenze|(rapportage|detectie)grens"
)
SIGNED = r"redox|temperatur|\borp\b|^(eh|temp)\b"
UNIT = r"\b(units?|uom|unite|[rd]uni)\b|einheit|eenheid"
# Record-keeping words, such as "code" or "name", which say nothing about what was measured.
CLERICAL = (
    r"\b(names?|naam|nom|label|libelle|code|cd|nm|id|identifier|no|nr|number|nummer|notation|text"
    r"|description|omschrijving|bezeichnung|definition|symbole?|type|of|the|de|is|lab|original"
    r"|output|samp|sampled?|analy[sz]ed?|analysis|procedure|activity|column|\d+)\b"
)
RESULT = (
    r"\b(results?|values?|val|va|measure\w*|observed|numeric|report(ed)?|final|conc|concentration"
    r"|resultat|valeur|(mess)?wert|(mess)?ergebnis|konzentration|gehalt|\w*waarden?|eres|rval|rtxt)\b"
)
# Elsewhere "cd" is short for "code", as in "remark_cd".
_CADMIUM = r"cd( ([mμun]?g|kg|l|pp[mb]|total|dissolved|result|value|conc))*"
_NOT_A_RESULT = (
    rf"{DATE}|{DEPTH}|{DETECTION_LIMIT}|{UNIT}|limit|\b(id|fid|no|nr|code|number|well|station|site"
    r"|elevation|altitude|dilution)\b"
)


def mentions(name: str, pattern: str) -> bool:
    """Whether a column's name has one of the words in a pattern."""
    return bool(re.search(pattern, spaced_words(name)))


def other_words(name: str, *patterns: str) -> set[str]:
    """Return the words of a name that match neither the patterns nor CLERICAL."""
    return set(re.sub("|".join([*patterns, CLERICAL]), " ", spaced_words(name)).split())


def is_general_result(name: str) -> bool:
    """Whether a name is generic, like "result", and does not say what was measured.

    >>> is_general_result("ResultMeasureValue"), is_general_result("zinc_result")
    (True, False)
    """
    return mentions(name, RESULT) and not other_words(name, RESULT)


def other_results(table: Table, value: int) -> list[int]:
    """List the columns other than the value that may hold measurements."""
    return [
        at
        for at in table.numeric
        if at not in (value, *(table.points or ()))
        and not mentions(table.names[at], _NOT_A_RESULT)
        and not may_be_coordinate(table.names[at])
    ]


def named_results(table: Table, position: int, value: int) -> list[int]:
    """List the measurement columns that a column's name refers to, as "Zn flag" does to "Zn"."""
    own = set(spaced_words(table.names[position]).split())
    shared = {}
    for at in {value, *other_results(table, value)} - {position}:
        words = spaced_words(table.names[at]).split()
        distinctive = [word for word in words if word.isdigit() or other_words(word, RESULT)]
        if re.fullmatch(_CADMIUM, " ".join(words)) and "remark" not in own:
            distinctive = words
        if distinctive and distinctive[0] in own:
            shared[at] = len(own & set(words)), -len(set(distinctive) - own)
    return [at for at in shared if shared[at] == max(shared.values())]
