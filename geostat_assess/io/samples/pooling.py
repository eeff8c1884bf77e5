"""Refuse rows that do not belong on one map: several substances, units, media or depths.

A column that separates such rows is recognised by its name, by its labels, or by how the values
differ between its labels. Dates and classes such as land use are no reason to refuse a table,
because they only separate repeated measurements or locations.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from geostat_assess.errors import InputError, listing
from geostat_assess.io.names import as_number, fold, spaced_words, typed
from geostat_assess.io.samples import headings
from geostat_assess.io.samples.coordinate_columns import may_be_coordinate, names_degrees
from geostat_assess.io.samples.sample_set import Samples
from geostat_assess.io.samples.selection import Conditions, label_key
from geostat_assess.io.samples.units import unit_columns, unit_key
from geostat_assess.io.tables import numbers
from geostat_assess.io.tables.point_layers import GEOMETRY
from geostat_assess.io.tables.table import Table

# In any large survey, some wells of different depths share a location by chance. If at least this
# share of the locations have several, they are taken to be well nests in different aquifers.
NESTED_SHARE = 0.2
# A column of unknown meaning is refused if the values under its labels differ by the first factor
# at the same location, or by the second factor, without overlap, across locations.
FACTOR_AT_ONE_LOCATION = 1.5
FACTOR_ACROSS_LOCATIONS = 50
# Replicates agree with each other. If the variance within a visit exceeds this share of the total
# variance, its rows are different quantities, even if their averages are similar.
UNLIKE_REPEATS_SHARE = 0.5

_SUBSTANCE = (
    r"\b(param(et(er|re))?s?|parm|determinand|characteristic|analytes?|substances?|chem(ical)?"
    r"|compound|constituent|contaminant|pollutant|element|variable|observed property|cas( ?rn)?"
    r"|(mess|kenn)grosse|(schad)?stoff?|grootheid|component|parametercode|stofnaam|casnummer"
    r"|parameteromschrijving|eres (code|name)|gchm (code|name)|parametro?"
    r"|sustancia|sostanza|analit[ao]|amne|suure|wskaznik|chemicalname|parlabel)\b"
)
_MEDIUM = (
    r"\b(medium|media|matrix|(eres )?matx|compart[im]+ent|fraction|total or (filtered|dissolved)"
    r"|filtered|hoedanigheid|sampled material|water body category|support|(weight )?basis"
    r"|matriz|matrice|subdivision(?= name))\b"
)
_SUBSTANCES = (
    r"(total |dissolved )?(nitra|nitri|ammoni|phosph|sul[fp]h?at|chlorid|fluorid|arsen|cadmium"
    r"|chrom|mercury|nickel|zin[ck]\b|lead\b|blei\b|copper|kupfer|iron\b|mangan|urani|benzen|toluen"
    r"|atrazin|conductivity|calcium|sodium|pf[oh]).*"
    r"|(ph|no[23]|nh4|so4|po4|as|cd|cr|cu|hg|ni|pb|zn|fe|mn|tce|pce|pm10|o3|so2)( n)?"
)
_MEDIA = (
    r"(ground|surface|pore|waste) ?water|water|soil( gas)?|sediment|air|biota|leachate|eluate?"
    r"|boden|grundwasser|dissolved|total|(un)?filtered"
)
_SYSTEM = r"\b(crs|srs|srid|epsg)\b|(horiz|[ck]oord)\w* (ref\w* )?(datum|sys)|koordinatensystem"
_ZONE = r"\b(utm|mga|gk) ?zone|\b(zona|zone|huso|fuso) utm|^(huso|fuso)$"
_NOT_HORIZONTAL = r"\b(vert\w*|elev\w*|alt|altitude|height)\b"
_OLD_DATUMS = r"nad(19)?27|ed(19)?50|agd(66|84)|osgb(19)?36|dhdn|sad69"
# These agree with each other to about two metres.
_MODERN_DATUMS = r"nad(19)?83(harn|2011)?|wgs(19)?84|etrs(19)?89|gda(94|2020)|4326|4269|4258"
_SAMPLE_TYPE = r"(sampl?e?|activity|result|qc) type|\bqa ?qc\b"
_QUALITY_CONTROL = r".*\b(blank|spike|surrogate)\b.*|[tefm]b|msd?|lcs|sur"
_LEVELS = r"(top|sub) ?soil|(ober|unter)boden|shallow|deep|[\d.,]+ ?[-–] ?[\d.,]+ ?(c?m|ft)?"
_OF_THE_WELL = r"well|total|drill|\bhole|fdep|brunn|ausbau|pozz?o|\bpoco\b"
_NOT_OF_THE_SAMPLE = (
    r"^(?!.*(sampl|probe|below)).*(water|wasser|vatten|\b(gw|dtw|level|bedrock|a(g|cq)ua|nivel)\b)"
    rf"|\b(to (ground ?)?water|water level|reference)\b|{headings.UNIT}"
)
_CLASS = (
    r"use|cover|class|zone|type|soil|geolog|litho|aquifer|area|region|group|categor|source|status"
    r"|nutzung|exceed"
)
_REPEAT = r"\b(rep|run|split|lab|labor\w*|sampler)\b|replic|dupli|\bdup\b|repeat|wiederhol"
_DATE_LABEL = (
    r"\d\d?[./-](19[5-9]|20[0-4])\d|"
    r"(\D*|\d\d?\W+\w+\W+)(19[5-9]|20[0-4])\d(\d{4}|[-/ _]\w.*|\.\d\d?\..*)?"
    r"|\d\d?[./-]\d\d?[./-]\d\d.*|\d\d?:\d\d.*|q[1-4]|spring|summer|autumn"
    r"|fall|winter|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|.?[eo]?m?ber)?"
)
_OR_SEVERAL = "(repeat it for each of several that belong on one map)."
_OR_TOGETHER = "(to map several together, repeat --value, --where and --threshold for each)."
_OR_CONVERT = (
    "and give its CRS with --crs. To keep all rows, convert them to one CRS in a GIS or, if the "
    "coordinates already share one, repeat --where for each label."
)
_OR_MERGE = "or say how to combine them, with merge= (--merge maximum, mean or median)."


@dataclass(frozen=True)
class Pooling:
    """Checks that the rows of a table can be pooled into one map.

    Most checks skip the columns in `where` and `covariates`, on which the user has decided.
    """

    table: Table
    value: int
    where: Conditions
    covariates: set[int]

    def refuse_mixed_results(self) -> None:
        """Refuse several substances, units or media, by the names and labels of the columns.

        This runs before the numbers are parsed, so that the user is not first asked to repair cells
        of substances that will not be mapped.
        """
        table = self.table
        others = self._others()
        own, of_limit = unit_columns(table, self.value)
        units = own or of_limit
        open_to_doubt = [at for at in others if at not in {*units, *self._decided()}]
        suspects = {
            "substances": [at for at in others if at not in units and self._holds_substances(at)],
            "media or fractions": list(filter(self._holds_media, open_to_doubt)),
            "kinds of sample": list(filter(self._holds_quality_controls, open_to_doubt)),
            "units": units,
        }
        for kind, positions in suspects.items():
            # A column of names makes a better message than one of codes.
            for at in sorted(positions, key=lambda at: at in table.numeric):
                labels = _spelled_alike(table.labels(at), kind == "units")
                if len(labels.cat.categories) > 1:
                    labels = labels[~numbers.is_missing(table.column((table.points or (0,))[0]))]
                if labels.nunique() > 1:
                    otherwise = "" if kind == "units" else _OR_SEVERAL
                    if kind == "substances":
                        otherwise = _OR_TOGETHER
                    raise self._refusal(at, labels, f"holds several {kind}", otherwise)

    def refuse_mixed_systems(self) -> None:
        """Refuse coordinates that a column assigns to several datums, zones or CRSs."""
        table = self.table
        x, y = (table.names[at] for at in table.points or ())
        if x == GEOMETRY[0]:  # a layer's points share its CRS, whatever its fields say
            return
        pattern = _SYSTEM if names_degrees(x, y) else f"{_SYSTEM}|{_ZONE}"
        for at in sorted(set(self._others()) - self._decided()):
            name = table.names[at]
            if headings.mentions(name, _NOT_HORIZONTAL):
                continue
            named = headings.mentions(name, pattern)
            # In German and Dutch, a "Datum" is a date.
            words = self._words(at) if headings.mentions(name, "datum") else set()
            if not (named or any(word[:1].isalpha() for word in words)):
                continue
            labels = table.labels(at)[~numbers.is_missing(table.column((table.points or (0,))[0]))]
            systems = set(map(_system_key, labels.dropna().unique())) - {""}
            if len(systems) > 1 and (named or any(re.fullmatch(_OLD_DATUMS, s) for s in systems)):
                raise self._refusal(at, labels, "holds several coordinate systems", _OR_CONVERT)

    def refuse_mixed_rows(
        self, samples: Samples, groups: np.ndarray, used: set[int], *, merging: bool
    ) -> None:
        """Refuse a column that separates depths, different quantities or very different values.

        `groups` numbers the locations. With `merging`, the user has said how to combine depths.
        """
        table = self.table
        repeated = groups.max() + 1 < len(groups)
        dates = list(filter(self._holds_dates, self._others()))
        free = [at for at in self._others() if at not in {*used, *dates, *self._decided()}]
        suspects = [at for at in free if self._may_divide_rows(at, repeated)]
        if not suspects:
            return
        rows = table.lines.get_indexer(samples.X.index)
        visits = cache(lambda: self._visits(groups, rows, dates))
        sizes = _sizes(samples)
        for at in suspects:
            name = table.names[at]
            labels = _spelled_alike(table.labels(at), False).iloc[rows]
            codes = labels.cat.codes.to_numpy()
            varies = repeated and _varies(codes, groups)
            if headings.mentions(name, headings.DEPTH) or _mostly(labels.cat.categories, _LEVELS):
                if varies and not merging and _several_depths(name, codes, groups, visits()):
                    fault = "holds several depths at one location"
                    raise self._refusal(at, labels, fault, _OR_MERGE + self._or_layers(at))
            elif varies and _divides_visits(codes, visits(), sizes, self._may_be_repeats(at)):
                may_be_depths = _mostly(labels.cat.categories, r"-?\d\d?([.,]\d+)?")
                if not (merging and may_be_depths):
                    fault = "tells apart different results at one location"
                    otherwise = _OR_MERGE + self._or_layers(at) if may_be_depths else _OR_SEVERAL
                    raise self._refusal(at, labels, fault, otherwise)
            elif self._may_name_results(at) and _divides_sizes(codes, sizes):
                fault = "tells apart values of very different sizes"
                raise self._refusal(at, labels, fault, _OR_SEVERAL)

    def _or_layers(self, position: int) -> str:
        """The sentence that offers a map for each layer, with the likely columns of depths."""
        names = self.table.names
        ends = [
            at
            for at in self.table.numeric
            if headings.mentions(names[at], headings.DEPTH)
            and not headings.mentions(names[at], f"{_NOT_OF_THE_SAMPLE}|{_OF_THE_WELL}")
        ]
        columns = ends if len(ends) == 2 and position in ends else [position]
        depth = typed("--depth", ",".join(map(self.table.unique_name, columns)))
        return (
            f" For a map of each layer and the volume, give map {depth} and the layers' "
            "boundaries in metres, as in --layers 0,1,2,3."
        )

    def _others(self) -> list[int]:
        taken = (self.value, *(self.table.points or ()))
        return [at for at in range(len(self.table.names)) if at not in taken]

    def _decided(self) -> set[int]:
        return self.covariates | {self.table.find(name) for name in self.where}

    def _is_named_for(self, position: int, pattern: str) -> bool:
        """Whether a column of labels or codes has a name made of `pattern` and generic words."""
        name = self.table.names[position]
        if not headings.mentions(name, pattern) or headings.other_words(
            name, pattern, headings.RESULT
        ):
            return False
        return position not in self.table.numeric or self._holds_codes(position)

    def _words(self, position: int) -> set[str]:
        """Return the labels in the preview of a text column, or none if it has too many."""
        if position in self.table.numeric or not self.table.has_few_labels(position):
            return set()
        return set(map(spaced_words, self.table.preview.labels(position).cat.categories))

    def _holds_substances(self, position: int) -> bool:
        # If the value column is "zinc", a column "main pollutant" only describes the location.
        name = self.table.names[self.value]
        is_specific = len(name) > 1 and not headings.is_general_result(name)
        if _names_substance(name) or (is_specific and position in self._decided()):
            return False
        words = set() if position in self.covariates else self._words(position)
        known = sum(bool(re.fullmatch(_SUBSTANCES, word)) for word in words)
        return self._is_named_for(position, _SUBSTANCE) or known >= max(2, len(words) / 3)

    def _holds_media(self, position: int) -> bool:
        words = self._words(position)
        is_land_use = headings.mentions(self.table.names[position], "use|cover|nutzung")
        known = words and not is_land_use and all(re.fullmatch(_MEDIA, word) for word in words)
        return bool(known) or self._is_named_for(position, _MEDIUM)

    def _holds_quality_controls(self, position: int) -> bool:
        if not headings.mentions(self.table.names[position], _SAMPLE_TYPE):
            return False
        labels = map(spaced_words, self.table.labels(position).cat.categories)
        return any(re.fullmatch(_QUALITY_CONTROL, label) for label in labels)

    def _may_divide_rows(self, position: int, repeated: bool) -> bool:
        table = self.table
        name = self.table.names[position]
        if headings.mentions(name, headings.DEPTH):
            return repeated and not headings.mentions(name, _NOT_OF_THE_SAMPLE)
        if headings.mentions(name, f"limit|dilution|{headings.DETECTION_LIMIT}"):
            return False
        if position in table.numeric and not (repeated and self._holds_codes(position)):
            return False
        return table.has_few_labels(position) and len(table.labels(position).cat.categories) > 1

    def _may_name_results(self, position: int) -> bool:
        """Whether a column could say what was measured, and not only where."""
        names = self.table.names
        is_class = headings.mentions(names[position], _CLASS) or position in self.table.numeric
        return not is_class and not _names_substance(names[self.value])

    def _may_be_repeats(self, position: int) -> bool:
        """Whether a column may number replicates, or the value's name shows a single substance."""
        names = self.table.names
        if position in self.table.numeric:
            return True
        return headings.mentions(names[position], _REPEAT) or _names_substance(names[self.value])

    def _holds_codes(self, position: int) -> bool:
        """Whether a numeric column holds codes, judging by its name or its few distinct values."""
        name = self.table.names[position]
        preview = self.table.preview
        coded = headings.mentions(name, r"\b(code|cd|id|no|nr|notation)\b")
        few = self.table.has_few_labels(position, min(50, len(preview.lines) // 2))
        return (coded or few) and not may_be_coordinate(name)

    def _holds_dates(self, position: int) -> bool:
        if headings.mentions(self.table.names[position], headings.DATE):
            return True
        cells = self.table.preview.cells[position].unique()[:30].to_pylist()
        return _mostly(list(filter(str.strip, cells)), _DATE_LABEL, 0.9)

    def _visits(self, groups: np.ndarray, rows: np.ndarray, dates: list[int]) -> np.ndarray:
        """Number the rows by location and day of sampling."""
        later = r"analy|extract|prep|lab|receiv|report|updat|modif|zone|version"
        for at in dates:
            if not headings.mentions(self.table.names[at], later):
                days = self.table.column(at).str.replace(r"[ T]?\d\d?:\d\d.*", "", regex=True)
                codes = pd.factorize(days)[0][rows]
                groups = pd.factorize(groups * np.int64(codes.max() + 1) + codes)[0]
        return groups

    def _refusal(self, position: int, labels: pd.Series, fault: str, otherwise: str) -> InputError:
        """Build the error, with the labels' counts and the option that keeps the commonest."""
        counts = labels.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        counts = counts[counts > 0]
        found = listing((f"{label[:60]!r} ({count:,})" for label, count in counts.items()), 20)
        name = self.table.unique_name(position)
        first = counts.index[0]
        return InputError(
            f"{self.table.place(self.table.names[position])} {fault}: {found}. Keep one with "
            f"where={{{name!r}: {first!r}}} or, on the command line, "
            f"{typed('--where', f'{name}={first}')} {otherwise}".rstrip()
        )


def _spelled_alike(labels: pd.Series, are_units: bool) -> pd.Series:
    """Merge labels that are spellings of the same thing, keeping the first spelling."""
    known = labels.cat.categories
    keys = map(unit_key if are_units else label_key(str(labels.name)), known)
    codes = pd.factorize(np.array(list(keys), dtype=object))[0]
    firsts = known[np.unique(codes, return_index=True)[1]]
    merged = pd.Categorical.from_codes(np.append(codes, -1)[labels.cat.codes], firsts)
    return pd.Series(merged, labels.index)


def _system_key(label: str) -> str:
    """Normalise the name of a datum, CRS or zone. Labels such as "unknown" become empty.

    >>> [_system_key(label) for label in ["NAD 83", "EPSG:4326", "NAD27", "32U", "UNKWN"]]
    ['wgs84', 'wgs84', 'nad27', '32', '']
    """
    key = re.sub(r"epsg|[\W_]|^unkn?o?wn$|^other$", "", as_number(fold(label)))
    return "wgs84" if re.fullmatch(_MODERN_DATUMS, key) else re.sub(r"^(\d\d?)[c-x]$", r"\1", key)


def _mostly(labels: Sequence[str], pattern: str, share: float = 0.5) -> bool:
    known = labels[:100]
    return sum(bool(re.fullmatch(pattern, fold(label))) for label in known) > share * len(known)


def _names_substance(name: str) -> bool:
    words = spaced_words(name)
    return any(re.fullmatch(_SUBSTANCES, text) for text in (words, words.split(" ")[0]))


def _sizes(samples: Samples) -> np.ndarray:
    """Return the logarithm of each absolute value, and NaN for non-detects and zeros."""
    values = np.abs(samples.y.to_numpy())
    return np.log(np.where(samples.censored | (values == 0), np.nan, values))


def _varies(codes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the rows of any group differ in their label."""
    last = np.empty(groups.max() + 1, dtype=codes.dtype)
    last[groups] = codes
    return bool((last[groups] != codes).any())


def _labels_per_group(codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    filled = codes >= 0
    count = np.int64(codes.max() + 1)
    pairs = pd.unique(groups[filled] * count + codes[filled])
    return np.bincount(pairs // max(count, 1), minlength=groups.max() + 1)


def _several_depths(name: str, codes: np.ndarray, groups: np.ndarray, visits: np.ndarray) -> bool:
    several = _labels_per_group(codes, groups) > 1
    if headings.mentions(name, _OF_THE_WELL):
        return several.mean() >= NESTED_SHARE
    # A depth that changes with every visit is the water level, or a sampling depth that follows it.
    drifts = codes.max() >= 10 and _labels_per_group(codes, visits).max() <= 1
    return bool(several.any()) and not drifts


def _divides_visits(
    codes: np.ndarray, visits: np.ndarray, sizes: np.ndarray, may_be_repeats: bool
) -> bool:
    """Whether many visits have several labels, whose values differ systematically.

    Unless the labels `may_be_repeats`, it is enough that their values are unrelated.
    """
    rows = np.bincount(visits[codes >= 0], minlength=visits.max() + 1)
    labels = _labels_per_group(codes, visits)
    if rows[labels > 1].sum() <= 0.3 * len(codes):
        return False
    frame = pd.DataFrame({"visit": visits, "label": codes, "size": sizes})[codes >= 0]
    cells = frame.groupby(["visit", "label"])["size"]
    # A class derived from the value, such as "high", is spread unevenly over the rows of a visit.
    counts = cells.size().groupby("visit").agg(["min", "max", "size"])
    even = (counts["size"] > 1) & (counts["min"] == counts["max"])
    if even.sum() < 0.6 * (rows > 1).sum():
        return False
    means = cells.mean().dropna()
    within = means.groupby("visit")
    contrasts = (means - within.transform("mean"))[within.transform("size") > 1].groupby("label")
    effects = contrasts.agg(["mean", "sem", "size"]).query("size >= 3")
    if len(effects) < 2:
        return False
    unrelated = within.var().mean() > UNLIKE_REPEATS_SHARE * means.var()
    if unrelated and not may_be_repeats and effects["size"].max() >= 10:
        return True
    high, low = effects.loc[effects["mean"].idxmax()], effects.loc[effects["mean"].idxmin()]
    difference = high["mean"] - low["mean"]
    return difference > max(np.log(FACTOR_AT_ONE_LOCATION), 4 * (high["sem"] + low["sem"]))


def _divides_sizes(codes: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether the labels form two sets whose values are far apart and do not overlap."""
    usable = (codes >= 0) & ~np.isnan(sizes)
    if codes.max() < 1 or usable.sum() < 10:
        return False
    grouped = pd.Series(sizes[usable]).groupby(codes[usable])
    ranges = grouped.agg(["min", "median", "max", "size"]).sort_values("median")
    highest_below = ranges["max"].cummax().to_numpy()[:-1]
    lowest_above = ranges["min"][::-1].cummin().to_numpy()[::-1][1:]
    below = ranges["size"].cumsum().to_numpy()[:-1]
    far = np.diff(ranges["median"]) > np.log(FACTOR_ACROSS_LOCATIONS)
    well_filled = (np.minimum(below, usable.sum() - below) >= 5) & (ranges["size"].median() >= 5)
    return bool((far & well_filled & (lowest_above > highest_below)).any())
