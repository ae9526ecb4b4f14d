"""A real llama.cpp server on loopback, with a small instruct model."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager

from qe_core.clients.hub import download_snapshot
from tests.support.cli import start_process
from tests.support.servers import find_free_port, wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert_to_gguf(path):
    """Download `MODEL`, a Llama with a byte-level BPE tokenizer, and write it to `path`."""
    import gguf
    from safetensors.torch import load_file

    names = ("config.json", "tokenizer.json", "tokenizer_config.json")
    snapshot = download_snapshot(MODEL, None, [*names, "model.safetensors"])
    config, tokenizer, tokenizer_config = (json.loads((snapshot / name).read_bytes()) for name in names)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(
        [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(tokenizer_config["chat_template"])

    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(snapshot / "model.safetensors").items():
        array = tensor.float().numpy()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates adjacent dimensions, not halves
            array = array.reshape(-1, 2, head_size // 2, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        data_type = gguf.GGMLQuantizationType.Q8_0 if array.ndim == 2 else gguf.GGMLQuantizationType.F32
        gguf_name = name_map.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(gguf_name, gguf.quantize(array, data_type), raw_dtype=data_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def start_llama_server(model_file, api_key, max_output_tokens):
    """Yield the API's base URL."""
    port = find_free_port()
    options = ("--host", "127.0.0.1", "--port", port, "--api-key", api_key, "--threads", 1, "--parallel", 1)
    options += ("--ctx-size", max_output_tokens + 1024)
    with start_process(
        "llama-server", "--model", model_file, *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        wait_until(lambda: urllib.request.urlopen(f"http://127.0.0.1:{port}/health").read())
        yield f"http://127.0.0.1:{port}/v1"
