"""A tiny pretrained encoder, a data directory and a recipe, on which fine-tuning takes seconds."""

import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import sentencepiece

from tests.support import toy

WIDTH, VOCABULARY_SIZE = 32, 200
RECIPE = """
extends = "multilingual"

[cross_encoder]
encoders = ["{encoder}"]
layer_count = 2
synthetic_count = 400
held_out_share = 0.3
training = {{ seconds = 0.3, learning_rate = 2e-3 }}
rated = [{{ path = "rated_en-fr/*.parquet", scale = "error_spans" }}]
parallel = [{{ path = "en-fr/*.tsv.gz" }}]

[cross_encoder.distillation]
teacher = "{encoder}"
teacher_training = {{ seconds = 0.3, learning_rate = 2e-3, batch_tokens = 1024 }}
transfer_count = 400
labelling_seconds = 60
student_training = {{ seconds = 0.3, learning_rate = 2e-3, batch_tokens = 1024 }}
head_count = 5
neuron_count = 96
"""


def write_tokenizer(directory):
    sentences, model = [text for column in toy.parallel(500) for text in column.to_pylist()], io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type="bpe",
        vocab_size=VOCABULARY_SIZE,
        minloglevel=2,
    )
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "sentencepiece.bpe.model").write_bytes(model.getvalue())
    return directory


def write_encoder(directory):
    """Write a two-layer BERT with random weights, in Hugging Face's layout."""
    from safetensors.numpy import save_file

    rng, weights, norms = np.random.default_rng(0), {}, ["embeddings"]
    for name, row_count in (("word", VOCABULARY_SIZE + 2), ("position", 512), ("token_type", 2)):
        weights[f"embeddings.{name}_embeddings.weight"] = rng.normal(size=(row_count, WIDTH))
    shapes = dict.fromkeys(("self.query", "self.key", "self.value", "output.dense"), (WIDTH, WIDTH))
    shapes = {f"attention.{name}": shape for name, shape in shapes.items()}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        for name, shape in (
            shapes | {"intermediate.dense": (64, WIDTH), "output.dense": (WIDTH, 64)}
        ).items():
            weights[f"{layer}.{name}.weight"] = rng.normal(0, 0.2, shape)
            weights[f"{layer}.{name}.bias"] = rng.normal(0, 0.2, shape[0])
    for name in norms:
        weights |= {f"{name}.LayerNorm.weight": np.ones(WIDTH), f"{name}.LayerNorm.bias": np.zeros(WIDTH)}
    write_tokenizer(directory)
    save_file(
        {name: array.astype(np.float32) for name, array in weights.items()}, directory / "model.safetensors"
    )
    config = {"hidden_size": WIDTH, "num_attention_heads": 4, "num_hidden_layers": 2, "layer_norm_eps": 1e-12}
    (directory / "config.json").write_text(json.dumps(config | {"model_type": "bert"}))
    return directory


def write_data(directory):
    """Write parallel text, and rated rows whose replaced words are major errors."""
    rows = []
    for index, row in enumerate(toy.labelled(300).to_pylist()):
        is_error = row["target"] != row["reference"]
        error = {
            "start": 0,
            "end": len(row["target"]),
            "severity": "major",
            "category": "Accuracy",
            "rater": 0,
        }
        labels = {
            "errors": json.dumps([error] * is_error),
            "rater_count": 1,
            "doc_id": f"document-{index // 5}",
        }
        rows.append({"source": row["source"], "target": row["target"]} | labels)
    for name in ("rated_en-fr", "en-fr"):
        (directory / name).mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows), directory / "rated_en-fr/train.parquet")
    lines = (f"{row['source']}\t{row['target']}\n" for row in toy.parallel(600).to_pylist())
    (directory / "en-fr/toy.tsv.gz").write_bytes(gzip.compress("".join(lines).encode()))
    return directory
