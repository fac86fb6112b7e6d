"""Reading suite files strictly and literally, with a file and line for every mistake."""
