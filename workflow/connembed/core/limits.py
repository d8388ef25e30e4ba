"""Size limits. An input beyond them is rejected before any expensive job runs."""

MAX_PARTICIPANT_COUNT = 60_000
MAX_REGION_COUNT = 2_000
MAX_VOLUME_COUNT = 50_000  # per participant, over all runs
MAX_SERIES_BYTES = 500_000_000  # per file
MAX_TABLE_BYTES = 500_000_000  # decompressed; text takes twenty times its size while it is parsed
MAX_TABLE_LINE_COUNT = 2**20  # of a text table; the row limit of Excel
MAX_TABLE_CELL_COUNT = 50_000_000  # of a worksheet or an SPSS file

MIN_VOLUME_COUNT = 10
MAX_GRAM_CACHE_ROWS = 15_000  # participants; above it, ridge regression caches no Gram matrix
MAX_EMBEDDING_ROWS = 15_000  # participants; the `paper` methods always need Gram matrices
