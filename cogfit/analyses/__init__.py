"""One public function for each question, from data to a `Result`."""
