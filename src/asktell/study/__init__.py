"""What a study holds, and how it is kept: trials, their definition, and the journal of both."""
