# The targets: one for each stage. The default, `report`, must stand in the Snakefile itself.


rule check:
    input:
        RUN.run_check,


rule timeseries:
    input:
        partial(RUN.list_outputs, "timeseries"),


rule connectivity:
    input:
        partial(RUN.list_outputs, "connectivity"),


rule embeddings:
    input:
        partial(RUN.list_outputs, "embeddings"),


rule diagnosis:
    input:
        partial(RUN.list_outputs, "diagnosis"),


rule benchmarks:
    input:
        partial(RUN.list_outputs, "benchmarks"),


rule tables:
    input:
        partial(RUN.list_outputs, "tables"),


rule predict:
    input:
        partial(RUN.list_outputs, "predict"),
