"""Mass-univariate tests of the association between connections and an outcome."""
