"""The bundled example."""

from geostat_assess.datasets import meuse_files
from geostat_assess.io.paths import PathLike
from geostat_assess.study.mapping import MapOutcome, MapStudy


def run_demo(out: PathLike, overwrite: bool = False) -> MapOutcome:
    """Map where zinc exceeds 500 mg/kg in the Meuse flood plain, as ``geostat-assess demo`` does.

    The drift is the root of the distance to the river, and the flood frequency class.
    """
    files = meuse_files()
    study = MapStudy(
        samples=files["samples"],
        value="zinc",
        unit="mg/kg",
        thresholds=[500],
        crs=28992,
        covariates={name: files[name] for name in ("sqrt_dist", "ffreq")},
        categorical=["ffreq"],
        out=out,
        overwrite=overwrite,
    )
    return study.run()
