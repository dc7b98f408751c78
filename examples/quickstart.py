"""Trains a model on scikit-learn's diabetes study, explains it, and writes report.html."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import vecshap

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = X.rename(
    columns={
        "bmi": "body mass index",
        "bp": "blood pressure",
        "s1": "total cholesterol",
        "s2": "LDL",
        "s3": "HDL",
        "s4": "cholesterol / HDL",
        "s5": "log triglycerides",
        "s6": "blood sugar",
    }
)
model = GradientBoostingRegressor(learning_rate=0.05, random_state=0).fit(X, y)

explanation = vecshap.TreeExplainer(model)(X)
print(f"Explained the predicted progression of diabetes for {len(X)} patients.")

patient = explanation[0]
print("\nWhy the first patient gets this prediction:")
print(f"  {'base value (the average)':<30}{patient.base_values:8.1f}")
for name in patient.importance():
    part = patient[name]
    print(f"  {f'{name} = {part.data:g}':<30}{part.values:+8.1f}")
print(f"  {'prediction':<30}{model.predict(X[:1])[0]:8.1f}")

print("\nWhat matters most over all patients (mean |SHAP value|):")
for name, importance in explanation.importance().items():
    print(f"  {name:<30}{importance:8.1f}  {'#' * round(importance)}")

totals = explanation.base_values + explanation.values.sum(axis=1)
gap = np.abs(totals - model.predict(X)).max()
print(f"\nFor every patient, the values add up to the prediction to within {gap:.0e}.")

path = vecshap.report(explanation, "report.html", title="What drives the diabetes predictions")
print(f"\nOpen the report in a browser: {path.resolve().as_uri()}")
