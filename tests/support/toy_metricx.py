"""A tiny mT5 with seeded random weights, in the layout of MetricX-24's repositories."""

import json

import numpy as np

from tests.support import toy

CONFIG = {
    "model_type": "mt5", "vocab_size": 250112, "d_model": 8, "d_kv": 3, "d_ff": 16, "num_heads": 2,
    "num_layers": 2, "num_decoder_layers": 2, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False,
}  # fmt: skip
OUTPUT_SCALE = -4  # negative, so that most outputs are in the range of scores


def make_weights():
    """The same values on every platform: they come from sines, not from a random generator."""
    import torch

    width, inner, hidden = CONFIG["d_model"], CONFIG["d_kv"] * CONFIG["num_heads"], CONFIG["d_ff"]
    shapes = dict.fromkeys(("shared", "lm_head"), (CONFIG["vocab_size"], width))
    for stack, kinds in (("encoder", ["SelfAttention"]), ("decoder", ["SelfAttention", "EncDecAttention"])):
        shapes[f"{stack}.final_layer_norm"] = (width,)
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"] = (32, CONFIG["num_heads"])
        for block in (f"{stack}.block.{index}.layer" for index in range(CONFIG["num_layers"])):
            for index, kind in enumerate(kinds):
                shapes |= {f"{block}.{index}.{kind}.{name}": (inner, width) for name in "qkv"}
                shapes[f"{block}.{index}.{kind}.o"] = (width, inner)
            shapes |= {f"{block}.{index}.layer_norm": (width,) for index in range(len(kinds) + 1)}
            dense = f"{block}.{len(kinds)}.DenseReluDense"
            shapes |= {
                f"{dense}.wi_0": (hidden, width),
                f"{dense}.wi_1": (hidden, width),
                f"{dense}.wo": (width, hidden),
            }
    weights = {}
    for seed, (name, shape) in enumerate(shapes.items(), 1):
        values = np.sin(np.arange(np.prod(shape)) ** 2 % 9973 * (seed + 0.5)).reshape(shape)
        scale = {"shared": 1, "lm_head": OUTPUT_SCALE}.get(name, 2 if "bias" in name else 0.6)
        weights[f"{name}.weight"] = torch.tensor(scale * values + ("layer_norm" in name), dtype=torch.float32)
    return weights


def save_checkpoint(directory):
    """Write the weights in two shards, the configuration and a tokenizer."""
    import sentencepiece
    import torch

    weights = list(make_weights().items())
    for index in (0, 1):
        torch.save(dict(weights[index::2]), directory / f"pytorch_model-0000{index + 1}-of-00002.bin")
    (directory / "config.json").write_text(json.dumps(CONFIG))
    lines = [f"source: {row['source']} candidate: {row['target']}" for row in toy.parallel(100).to_pylist()]
    with (directory / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=file, model_type="bpe", vocab_size=150,
            character_coverage=1, pad_id=0, eos_id=1, unk_id=2, bos_id=-1, minloglevel=2,
        )  # fmt: skip
    return directory
