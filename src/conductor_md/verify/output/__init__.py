"""Reading the output of a failing check. `report.read_report` is the way in."""
