"""Writes a student's network as an ONNX graph, beside the student's own file with its vocabulary."""

from pathlib import Path

import numpy as np

from wiser_ext.taggers.archives.readable import announce_structure, announce_terms
from wiser_ext.taggers.inference.student_tagger import STUDENT_GRAPH, StudentTagger
from wiser_ext.taggers.students.student import LSTM_WEIGHTS
from wiser_ext.tasks.run import ARCHIVE

_ONNX_GATES = [0, 3, 1, 2]  # Input, output, forget and cell, by their places in torch's order.


def export_student(tagger: StudentTagger, folder: Path) -> None:
    """From (T, B, D) `vectors` and (T, B) `flags` to (T, B, K) `scores`, for sentences of one length."""
    from onnx import TensorProto, helper, numpy_helper, save

    from_word, from_flag, from_hidden, to_tags = map(tagger.student.weights.__getitem__, LSTM_WEIGHTS)
    size, num_flags, num_tags = from_hidden.shape[1], from_flag.shape[1], to_tags.shape[2]

    def by_gate(weights: np.ndarray) -> np.ndarray:
        return weights.reshape(2, -1, 4, size)[:, :, _ONNX_GATES].reshape(2, -1, 4 * size).transpose(0, 2, 1)

    constants = {
        "one_hot": np.eye(num_flags, dtype=np.float32),
        "from_input": by_gate(np.concatenate([from_word, from_flag], axis=1)),
        "from_hidden": by_gate(from_hidden),
        "joined": np.array([0, 0, -1], np.int64),
        "to_tags": to_tags.reshape(-1, num_tags),
        "tag_bias": tagger.student.weights["tag_bias"],
    }
    node = helper.make_node
    nodes = [
        node("Gather", ["one_hot", "flags"], ["flag_vectors"]),
        node("Concat", ["vectors", "flag_vectors"], ["inputs"], axis=2),
        node(
            "LSTM",
            ["inputs", "from_input", "from_hidden"],
            ["states"],
            direction="bidirectional",
            hidden_size=size,
        ),
        node("Transpose", ["states"], ["by_token"], perm=[0, 2, 1, 3]),
        node("Reshape", ["by_token", "joined"], ["hidden"]),
        node("MatMul", ["hidden", "to_tags"], ["products"]),
        node("Add", ["products", "tag_bias"], ["scores"]),
    ]
    axes, described = ["tokens", "batch"], helper.make_tensor_value_info
    outputs = [described("scores", TensorProto.FLOAT, [*axes, num_tags])]
    if tagger.structure is not None:
        outputs.append(described("hidden", TensorProto.FLOAT, [*axes, 2 * size]))
    graph = helper.make_graph(
        nodes,
        "student",
        [
            described("vectors", TensorProto.FLOAT, [*axes, from_word.shape[1]]),
            described("flags", TensorProto.INT64, axes),
        ],
        outputs,
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        folder / STUDENT_GRAPH,
    )
    tagger.student.save(folder / ARCHIVE)
    announce_terms(tagger.student.lexicon.term_tags.listed, "The export")
    announce_structure(tagger.structure)
