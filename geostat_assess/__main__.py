"""``python -m geostat_assess`` is ``geostat-assess``."""

from geostat_assess.cli.app import app

if __name__ == "__main__":
    app(prog_name="geostat-assess")
