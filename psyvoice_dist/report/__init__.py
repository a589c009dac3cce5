"""report.html and its figures, drawn from the saved tables alone."""
