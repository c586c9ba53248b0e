"""Small requests with known answers, each with a kernel of its own."""


def scaled(dtype="int32", op="multiply"):
    return {"op": op, "inputs": [{"dtype": dtype, "data": [1, 2, 3]}, 2]}


CALL = scaled()
ANSWER = [2, 4, 6]
ANSWERS = {"multiply": ANSWER, "add": [3, 4, 5], "maximum": [2, 2, 3], "minimum": [1, 2, 2]}
MANY = [scaled(dtype, op) for dtype in ("int16", "int32", "float32") for op in ANSWERS]


def all_right(requests, outcome):
    found = [
        reply["outputs"][0]["data"] if "outputs" in reply else reply for reply in outcome.replies
    ]
    assert (outcome.status, found) == (
        0,
        [ANSWERS[request["op"]] for request in requests],
    ), outcome.stderr
    return sum(reply["stats"]["compiled"] for reply in outcome.replies)
