from geoscale.cli.main import app

app(prog_name="geoscale")
