"""Long work: a session's outline, and the views of it. All is derived from the stored record, with no model."""
