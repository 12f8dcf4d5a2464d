"""How well a model finds labelled calls: matching, figures with their bounds, and reports."""
