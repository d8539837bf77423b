"""Twelve classifiers for understanding and comparing, described in docs/classifiers.md.

They do no I/O and the proxy uses none of them. This file imports nothing, so that `names` can be
read without loading NumPy.

In a `Table`, a column of text is a category, a column of bools is a flag, and a column of ints or
floats is a number. `categorical=` makes any column a category, which has at most 1,000 values. A
table must be complete and have two classes or more. A bad table, row or setting raises
`ClassifierError`.

A `Classifier` offers `predict(row)`, `scores(row)` for each class, and `explain(row)` for the rules
that match. If rules vote and none matches, it predicts the commonest class. `rules`, `lines()` and
`as_data()` give the model as objects, text and JSON. Naive Bayes and TAN also have
`likelihoods(row)` and `probabilities(row)`. `mail.fit` fits any of them to mail.

In a row to classify, None, NaN and an unseen category are unknown. Naive Bayes and TAN skip such an
attribute, a tree stops at the node that tests it, and a rule's condition on it does not hold.
"""
