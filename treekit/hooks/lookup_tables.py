"""The loss of integer class weights by table lookup: OFFSET[weight] + SCALE[weight] · Σ TERM[class weight]."""

from treekit.compiled import Floats, Floats2, FloatsOut, inline, kernel, uint64

# The rows of the tables.
TERM, SCALE, OFFSET = range(3)


@inline
def look_up_loss(tables: Floats2, weight: int, term_sum: float) -> float:
    """Return the total loss of a branch, given the sum of tables[TERM] over its class weights."""
    return tables[OFFSET, uint64(weight)] + tables[SCALE, uint64(weight)] * term_sum


@inline
def look_up_total_loss(tables: Floats2, class_weights: Floats) -> float:
    term_sum = 0.0
    weight = 0
    for class_weight in class_weights:
        term_sum += tables[TERM, uint64(int(class_weight))]
        weight += int(class_weight)
    return look_up_loss(tables, weight, term_sum)


@kernel
def look_up_node_losses(tables: Floats2, class_weights: Floats2, weights: Floats, losses: FloatsOut) -> bool:
    """Give each node its loss per unit of weight. Return False if a weight is past the end of the tables."""
    for node in range(len(weights)):
        if weights[node] >= tables.shape[1]:
            return False
        losses[node] = look_up_total_loss(tables, class_weights[node]) / weights[node]
    return True
