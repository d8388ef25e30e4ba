"""The bibliography of the methods text, keyed by citation."""

from collections.abc import Iterable

REFERENCES = {
    "Abraham et al. 2014": (
        "Machine learning for neuroimaging with scikit-learn. Frontiers in Neuroinformatics 8."
    ),
    "Bell and McCaffrey 2002": (
        "Bias reduction in standard errors for linear regression with multi-stage samples. "
        "Survey Methodology 28, 169-181."
    ),
    "Bengio and Grandvalet 2004": (
        "No unbiased estimator of the variance of k-fold cross-validation. "
        "Journal of Machine Learning Research 5, 1089-1105."
    ),
    "Benjamini and Hochberg 1995": (
        "Controlling the false discovery rate: a practical and powerful approach to multiple testing. "
        "Journal of the Royal Statistical Society B 57, 289-300."
    ),
    "Calder et al. 2020": (
        "Poisson learning: graph based semi-supervised learning at very low label rates. ICML."
    ),
    "Cameron et al. 2008": (
        "Bootstrap-based improvements for inference with clustered errors. "
        "Review of Economics and Statistics 90, 414-427."
    ),
    "Craddock et al. 2013": "The Neuro Bureau Preprocessing Initiative. Neuroinformatics 2013, Stockholm.",
    "Di Martino et al. 2014": "The autism brain imaging data exchange. Molecular Psychiatry 19, 659-667.",
    "Finn et al. 2015": "Functional connectome fingerprinting. Nature Neuroscience 18, 1664-1671.",
    "Haufe et al. 2014": (
        "On the interpretation of weight vectors of linear models in multivariate neuroimaging. "
        "NeuroImage 87, 96-110."
    ),
    "Johnson et al. 2007": (
        "Adjusting batch effects in microarray expression data using empirical Bayes methods. "
        "Biostatistics 8, 118-127."
    ),
    "Nene et al. 1996": "Columbia Object Image Library (COIL-20). Report CUCS-005-96, Columbia University.",
    "Platt 1999": (
        "Probabilistic outputs for support vector machines and comparisons to regularized likelihood "
        "methods. Advances in Large Margin Classifiers, 61-74."
    ),
    "Robinson 1988": "Root-N-consistent semiparametric regression. Econometrica 56, 931-954.",
    "Shen et al. 2017": (
        "Using connectome-based predictive modeling to predict individual behavior from brain connectivity. "
        "Nature Protocols 12, 506-518."
    ),
    "Zalesky et al. 2010": "Network-based statistic. NeuroImage 53, 1197-1207.",
    "Zhang et al. 2019": (
        "Unsupervised fuzzy feature learning for computer-aided diagnosis of autism (in Chinese). "
        "CAAI Transactions on Intelligent Systems 14(5)."
    ),
    "Zhang, Liu and Fan": (
        "Structure-regularised semi-supervised dimensionality reduction (in Chinese). Wenzhou University."
    ),
}


def list_cited_references(paragraphs: Iterable[str]) -> list[str]:
    """Return the entries of REFERENCES whose citation occurs in `paragraphs`."""
    text = " ".join(paragraphs)
    return [f"{citation}. {details}" for citation, details in REFERENCES.items() if citation in text]
