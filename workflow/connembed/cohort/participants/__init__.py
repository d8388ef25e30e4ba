"""Reading the participants table and the tables of features."""
