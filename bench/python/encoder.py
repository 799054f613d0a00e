"""Embed text with a small BERT or RoBERTa model on ONNX Runtime, from the model's own weights.

Not every model has an ONNX export, so the graph is put together here. Its weights and
activations are rounded to 8 bits in small blocks, which is faster than float32. Unlike the
usual rounding of a whole batch at once, it adds no noise that would blur near-duplicates.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file
from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

BATCH = 16
BLOCK = 128  # This many weights share a scale.
MAX_TOKENS = 256
RUNTIME_OPERATORS = "com.microsoft"
INTEGER_ARITHMETIC = 4  # The accuracy level at which MatMulNBits multiplies in 8 bits.


class Bert:
    """The ONNX graph of a BERT encoder, for batches that have no padding."""

    def __init__(self, model: str) -> None:
        self.config = json.loads(Path(hf_hub_download(model, "config.json")).read_text())
        self.weights = load_file(hf_hub_download(model, "model.safetensors"))
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: NDArray[Any]) -> str:
        """Add a constant to the graph, and return its name."""
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def weight(self, name: str) -> str:
        """Add one of the model's weights as it is."""
        return self.constant(self.weights[name])

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add an operation to the graph, and return the name of its result."""
        name = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def dense(self, x: str, name: str) -> str:
        """Apply a linear layer, with its weights rounded to 8 bits."""
        matrix = self.weights[f"{name}.weight"]
        outputs, inputs = matrix.shape
        blocks = matrix.reshape(outputs, -1, BLOCK)
        scales = np.abs(blocks).max(axis=2) / 127
        codes = np.rint(blocks / scales[..., None] + 128).astype(np.uint8)
        product = self.node(
            "MatMulNBits",
            x,
            self.constant(codes),
            self.constant(scales),
            domain=RUNTIME_OPERATORS,
            K=inputs,
            N=outputs,
            bits=8,
            block_size=BLOCK,
            accuracy_level=INTEGER_ARITHMETIC,
        )
        return self.node("Add", product, self.weight(f"{name}.bias"))

    def add_and_normalize(self, x: str, y: str, name: str) -> str:
        """Apply a layer normalization to x + y."""
        return self.node(
            "LayerNormalization",
            self.node("Add", x, y),
            self.weight(f"{name}.LayerNorm.weight"),
            self.weight(f"{name}.LayerNorm.bias"),
            epsilon=self.config["layer_norm_eps"],
        )

    def layer(self, x: str, name: str) -> str:
        """Apply one transformer layer."""
        parts = [self.dense(x, f"{name}.attention.self.{p}") for p in ("query", "key", "value")]
        heads = self.config["num_attention_heads"]
        mixed = self.node("MultiHeadAttention", *parts, domain=RUNTIME_OPERATORS, num_heads=heads)
        mixed = self.dense(mixed, f"{name}.attention.output.dense")
        x = self.add_and_normalize(x, mixed, f"{name}.attention.output")
        wide = self.node("Gelu", self.dense(x, f"{name}.intermediate.dense"))
        return self.add_and_normalize(x, self.dense(wide, f"{name}.output.dense"), f"{name}.output")

    def serialize(self) -> bytes:
        """Return a model that takes `tokens` and `positions`, and gives each token's vector."""
        first_segment = self.weights["embeddings.token_type_embeddings.weight"][0]
        position_embeddings = self.weights["embeddings.position_embeddings.weight"] + first_segment
        if self.config["model_type"] == "roberta":  # Its positions start after the padding's.
            position_embeddings = position_embeddings[self.config["pad_token_id"] + 1 :]
        x = self.add_and_normalize(
            self.node("Gather", self.weight("embeddings.word_embeddings.weight"), "tokens"),
            self.node("Gather", self.constant(position_embeddings), "positions"),
            "embeddings",
        )
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(x, f"encoder.layer.{number}")
        inputs = [
            helper.make_tensor_value_info("tokens", TensorProto.INT64, ["batch", "length"]),
            helper.make_tensor_value_info("positions", TensorProto.INT64, ["length"]),
        ]
        output = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "bert", inputs, [output], self.constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_OPERATORS, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=10)
        return bytes(model.SerializeToString())


class Encoder:
    """Gives unit-length, mean-pooled embeddings, and embeds no text twice."""

    def __init__(self, model: str) -> None:
        tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
        tokenizer.padding = None
        tokenizer.truncation = None
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(Bert(model).serialize(), options)
        self.known: dict[str, Vectors] = {}

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a row for each text."""
        # Batches of one length need no padding.
        by_length: dict[int, list[tuple[str, list[int]]]] = defaultdict(list)
        for text in sorted(set(texts) - self.known.keys()):
            tokens = list(self.tokenizer.encode(text).ids[:MAX_TOKENS])
            by_length[len(tokens)].append((text, tokens))

        for length, group in by_length.items():
            for start in range(0, len(group), BATCH):
                batch, ids = zip(*group[start : start + BATCH], strict=True)
                inputs = {"tokens": np.array(ids, np.int64), "positions": np.arange(length)}
                vectors = self.session.run(None, inputs)[0].mean(axis=1)
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
                self.known.update(zip(batch, vectors, strict=True))
        return np.stack([self.known[text] for text in texts])
