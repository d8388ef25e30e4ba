"""Embeddings, as scikit-learn transformers."""

lazy from connembed.embedding.semisupervised.base import Embedding
lazy from connembed.embedding.semisupervised.dudr import DUDR
lazy from connembed.embedding.semisupervised.extended import ExtendedSrSSDR
lazy from connembed.embedding.semisupervised.graph_projections import CLPP, LPP, NPE, SLPP
lazy from connembed.embedding.semisupervised.linear import LDA, PCA
lazy from connembed.embedding.semisupervised.srssdr import SrSSDR
lazy from connembed.embedding.semisupervised.transductive import GNMF, LaplaceLearning, PoissonLearning
lazy from connembed.embedding.tsk.transformer import TSKEmbedding

__all__ = [
    "CLPP",
    "DUDR",
    "GNMF",
    "LDA",
    "LPP",
    "NPE",
    "PCA",
    "SLPP",
    "Embedding",
    "ExtendedSrSSDR",
    "LaplaceLearning",
    "PoissonLearning",
    "SrSSDR",
    "TSKEmbedding",
]
