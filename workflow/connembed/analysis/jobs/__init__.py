"""One function for each rule of an analysis. Rules with different imports have different modules."""
