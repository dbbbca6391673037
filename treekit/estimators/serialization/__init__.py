"""Values and estimator parameters as JSON, for model files and for the metadata of written trees."""
