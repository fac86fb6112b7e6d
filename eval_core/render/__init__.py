"""A report as text, for each place that people read it. All pure; templates only lay out."""
