"""scikit-learn's view of the demo's objective.

write FOLDER     writes logistic.svm and squared.svm, from two unscaled data sets that it bundles
judge FOLDER L2  prints for each the objective at scikit-learn's optimum, and at the saved model
"""
import sys

import numpy as np
from sklearn import datasets, linear_model, metrics

action, folder = sys.argv[1:3]


def write():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    datasets.dump_svmlight_file(x, y, f"{folder}/logistic.svm", comment="breast cancer")
    x, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    datasets.dump_svmlight_file(x, y, f"{folder}/squared.svm")


def judge(loss, l2):
    x, y = datasets.load_svmlight_file(f"{folder}/{loss}.svm", zero_based=True)
    x = x.toarray()

    def objective(weights, intercept):
        scores = x @ weights + intercept
        if loss == "logistic":
            mean = metrics.log_loss(y, 1 / (1 + np.exp(-scores)))
        else:
            mean = metrics.mean_squared_error(y, scores) / 2
        return mean + l2 / 2 * weights @ weights

    if loss == "logistic":
        fit = linear_model.LogisticRegression(C=1 / (l2 * len(y)), solver="newton-cholesky", tol=1e-12).fit(x, y)
    else:
        fit = linear_model.Ridge(alpha=l2 * len(y)).fit(x, y)
    with open(f"{folder}/{loss}.model") as file:
        saved = dict(line.split() for line in file if not line.startswith("#"))
    weights = np.array([float(saved[str(index)]) for index in range(x.shape[1])])
    print(objective(fit.coef_.ravel(), fit.intercept_), objective(weights, float(saved["intercept"])))


if action == "write":
    write()
else:
    for loss in "logistic", "squared":
        judge(loss, float(sys.argv[3]))
