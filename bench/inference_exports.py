"""Writes a BERT sentence encoder in the forms that the peers of inference_peers.py read."""

from pathlib import Path
from typing import Any

import torch
import transformers

import inference_peers
from inference_peers import INPUTS


class PlainBert(torch.nn.Module):
    """transformers' own weights and layers, with the mask and attention in the form that optimizers know."""

    def __init__(self, bert: Any) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
        x = self.bert.embeddings(ids, types)
        hidden = (1.0 - mask.unsqueeze(1).unsqueeze(2).float()) * -10000.0
        for layer in self.bert.encoder.layer:
            own = layer.attention.self
            shape = (x.size(0), x.size(1), own.num_attention_heads, own.attention_head_size)
            query, key, value = (part(x).view(shape) for part in (own.query, own.key, own.value))
            scores = query.permute(0, 2, 1, 3) @ key.permute(0, 2, 3, 1) / own.attention_head_size**0.5
            mixed = ((scores + hidden).softmax(-1) @ value.permute(0, 2, 1, 3)).permute(0, 2, 1, 3)
            x = layer.attention.output(mixed.reshape(x.size(0), x.size(1), own.all_head_size), x)
            x = layer.output(layer.intermediate(x), x)
        return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def write_onnx(bert: Any, folder: Path) -> None:
    from onnxruntime import quantization
    from onnxruntime.transformers import optimizer

    sample = inference_peers.inputs_for([[101, 2028, 2048, 102], [101, 2093, 102]])
    torch.onnx.export(
        PlainBert(bert).eval(),
        tuple(torch.from_numpy(sample[name]) for name in INPUTS),
        folder / "plain.onnx",
        input_names=INPUTS,
        dynamic_axes={name: {0: "rows", 1: "length"} for name in INPUTS},
        dynamo=False,
    )
    config = bert.config
    fused = optimizer.optimize_model(
        str(folder / "plain.onnx"), "bert", config.num_attention_heads, config.hidden_size
    )
    counts = fused.get_fused_operator_statistics()
    if counts["Attention"] != config.num_hidden_layers:
        raise SystemExit(f"ONNX Runtime's optimizer did not fuse each attention: {counts}")
    fused.save_model_to_file(str(folder / "32.onnx"))
    quantization.quantize_dynamic(
        folder / "32.onnx",
        folder / "int8.onnx",
        ["MatMul", "Attention"],
        per_channel=True,
        extra_options={"DefaultTensorType": 1},  # float
    )


def write_open_vino(folder: Path, calibration: list[str]) -> None:
    import nncf
    import openvino

    model = openvino.Core().read_model(folder / "plain.onnx")
    openvino.save_model(model, folder / "32.xml", compress_to_fp16=False)
    tokenizer = inference_peers.tokenizer_in(folder)
    samples = nncf.Dataset([inference_peers.inputs_for([tokenizer.encode(text).ids]) for text in calibration])
    quantized = nncf.quantize(
        model, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(calibration)
    )
    openvino.save_model(quantized, folder / "int8.xml", compress_to_fp16=False)


def write_gguf(bert: Any, vocabulary: dict[str, int], file: Path) -> None:
    import gguf

    config, writer = bert.config, gguf.GGUFWriter(file, "bert")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_layer_norm_eps(config.layer_norm_eps)
    writer.add_causal_attention(False)
    writer.add_token_type_count(config.type_vocab_size)
    writer.add_tokenizer_model("bert")
    # There a word's first piece has the mark, and not its later ones.
    words = sorted(vocabulary, key=vocabulary.__getitem__)
    writer.add_token_list(
        [w if w[0] + w[-1] == "[]" else ("\u2581" + w).removeprefix("\u2581##") for w in words]
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config.num_hidden_layers)
    for name, tensor in bert.state_dict().items():
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.ndim == 2 and "encoder." in name else "F32"]
        values = gguf.quants.quantize(tensor.numpy(), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def export(model: Path, folder: Path, calibration: list[str]) -> None:
    """Only OpenVINO's int8 reads the `calibration` texts."""
    bert = transformers.AutoModel.from_pretrained(model, add_pooling_layer=False).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.save_pretrained(folder)
    write_onnx(bert, folder)
    write_open_vino(folder, calibration)
    write_gguf(bert, tokenizer.get_vocab(), folder / "q8_0.gguf")
