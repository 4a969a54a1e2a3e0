"""Reading a study: its summary, findings, tables, plots and report."""
