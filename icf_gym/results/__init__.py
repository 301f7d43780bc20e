"""What a comparison found: records, metrics, statistics, tables, plots and the file."""
