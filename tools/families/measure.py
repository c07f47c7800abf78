"""Build a model on the meta device, and count its parameters and its cache."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoModel, AutoModelForCausalLM, PreTrainedConfig

Json = dict[str, Any]


def load(config: Json) -> PreTrainedConfig:
    keys = copy.deepcopy(config)
    return CONFIG_MAPPING[keys.pop("model_type")](**keys)


def build(config: PreTrainedConfig) -> tuple[torch.nn.Module, int]:
    """The model and its parameter count. A wrapper's text section has no class with an output layer, so one is added."""
    options = {"dtype": torch.bfloat16, "attn_implementation": "eager"}
    with torch.device("meta"):
        if type(config) in AutoModelForCausalLM._model_mapping:
            model, output = AutoModelForCausalLM.from_config(config, **options), 0
        else:
            model = AutoModel.from_config(config, **options)
            output = 0 if getattr(config, "tie_word_embeddings", False) else config.vocab_size * config.hidden_size
    return model.eval(), output + sum(parameter.numel() for parameter in model.parameters())


def tensors(value: object, seen: set[int]) -> Iterator[torch.Tensor]:
    if id(value) in seen or isinstance(value, PreTrainedConfig):
        return
    seen.add(id(value))
    if isinstance(value, torch.Tensor):
        if value.dim() > 0:
            yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from tensors(item, seen)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors(item, seen)
    elif hasattr(value, "__dict__"):
        yield from tensors(vars(value), seen)


def cache(model: torch.nn.Module, tokens: int, sequences: int) -> list[torch.Tensor]:
    with torch.no_grad():
        output = model(input_ids=torch.ones(sequences, tokens, dtype=torch.long, device=model.device), use_cache=True)
    kept = [output.get(name) for name in ("past_key_values", "cache_params", "state")]
    return list(tensors(kept, set()))
