from treekit.data.features import infer_features, open_training_data


def infer_schema_and_matrix(X, categorical_features=None):
    return infer_features(open_training_data(X), categorical_features)
