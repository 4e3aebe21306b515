"""GGUF, written directly, since llama.cpp's converter refuses any vocabulary that it has not met."""

from collections.abc import Iterator
from pathlib import Path

from gguf import GGML_QUANT_VERSION, GGMLQuantizationType, GGUFWriter, LlamaFileType, quants
from torch import Tensor

from erstwhile.errors import UserError
from erstwhile.export.gguf_vocabulary import splitter_of, write_vocabulary
from erstwhile.export.settings import Precision
from erstwhile.export.source import Source
from erstwhile.model.config import ModelConfig
from erstwhile.model.transformer import Transformer
from erstwhile.progress import progress

SHAPE_KEYS = {
    "vocab_size": "vocab",
    "context_length": "context",
    "block_count": "depth",
    "embedding_length": "width",
    "feed_forward_length": "mlp_width",
    "attention.head_count": "heads",
    "attention.head_count_kv": "kv_heads",
    "attention.key_length": "head_width",
    "attention.value_length": "head_width",
    "attention.layer_norm_rms_epsilon": "norm_eps",
    "rope.dimension_count": "head_width",
    "rope.freq_base": "rope_theta",
}
_NAMES = {
    "embedding.tokens": ["token_embd"],
    "final_norm": ["output_norm"],
    "head": ["output"],
    "attention_norm": ["attn_norm"],
    "qkv": ["attn_q", "attn_k", "attn_v"],
    "query_norm": ["attn_q_norm"],
    "key_norm": ["attn_k_norm"],
    "attention_out": ["attn_output"],
    "mlp_norm": ["ffn_norm"],
    "mlp_in": ["ffn_gate", "ffn_up"],
    "mlp_out": ["ffn_down"],
}
_FILE_TYPES = {
    "f32": LlamaFileType.ALL_F32,
    "f16": LlamaFileType.MOSTLY_F16,
    "q8_0": LlamaFileType.MOSTLY_Q8_0,
}
_Q8_BLOCK = 32


def architecture_of(config: ModelConfig) -> str:
    return "qwen3" if config.qk_norm else "llama"


def require_holdable(source: Source) -> None:
    parts = source.transformer.config.special_parts
    if splitter_of(source.tokenizer) is None:
        parts.append("its tokenizer's way of splitting words")
    if parts:
        raise UserError(
            f"GGUF cannot hold these parts of {source.folder}: {', '.join(parts)}. "
            "Use the model through `erstwhile serve`, or train one with the default architecture."
        )


def write_gguf(
    source: Source, path: Path, precision: Precision, name: str | None = None, license: str | None = None
) -> None:
    require_holdable(source)
    config = source.transformer.config
    writer = GGUFWriter(path, architecture_of(config))
    writer.add_name(name or source.name)
    writer.add_description(f"A vintage language model; {source.vintage.describe()}.")
    writer.add_license(license or "")
    writer.add_file_type(_FILE_TYPES[precision])
    writer.add_quantization_version(GGML_QUANT_VERSION)
    writer.add_string("erstwhile.vintage", source.vintage.model_dump_json())
    for key, ours in SHAPE_KEYS.items():
        value = getattr(config, ours)
        (writer.add_float32 if isinstance(value, float) else writer.add_uint32)(f"{writer.arch}.{key}", value)
    write_vocabulary(writer, source)
    tensors = list(gguf_tensors(source.transformer))
    with progress("Writing GGUF", len(tensors)) as bar:
        for stored, view in bar.over(tensors):
            weight = view.flatten(0, -2) if view.ndim > 2 else view
            kind = _kind(weight, precision)
            writer.add_tensor(stored, quants.quantize(weight.numpy(), kind), raw_dtype=kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def gguf_tensors(model: Transformer) -> Iterator[tuple[str, Tensor]]:
    """Each tensor of the file, as a view of our weights whose elements are in the file's order."""
    config = model.config
    for name, weight in model.state_dict().items():
        module, prefix = name.removesuffix(".weight"), ""
        if module.startswith("blocks."):
            _, layer, module = module.split(".")
            prefix = f"blk.{layer}."
        sizes = [heads * config.head_width for heads in config.qkv_heads]
        parts = weight.split(sizes) if module == "qkv" else weight.chunk(len(_NAMES[module]))
        for stored, part in zip(_NAMES[module], parts, strict=True):
            if architecture_of(config) == "llama" and stored in ("attn_q", "attn_k"):
                # For Llama, llama.cpp rotates neighbouring channels, where we rotate a head's two halves.
                part = part.unflatten(0, (-1, 2, config.head_width // 2)).transpose(1, 2)
            yield f"{prefix}{stored}.weight", part


def _kind(weight: Tensor, precision: Precision) -> GGMLQuantizationType:
    if weight.ndim == 1 or precision == "f32":
        return GGMLQuantizationType.F32
    in_blocks = precision == "q8_0" and weight.shape[1] % _Q8_BLOCK == 0
    return GGMLQuantizationType.Q8_0 if in_blocks else GGMLQuantizationType.F16
